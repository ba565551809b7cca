#include "results/html/markup.h"

#include <fmt/core.h>

#include "support/text.h"

namespace cultivar::html {
namespace {

/// Whether it starts with one of Unicode's overrides or isolates of direction, by which code could
/// be shown in another order than it is compiled in.
bool turns_direction(std::string_view text) {
  const std::string_view character = text.substr(0, 3);
  return (character >= "\xE2\x80\xAA" && character <= "\xE2\x80\xAE") ||
         (character >= "\xE2\x81\xA6" && character <= "\xE2\x81\xA9");
}

}  // namespace

Markup::Markup(std::string_view text) {
  const std::string safe = printable(text);
  for (std::size_t i = 0; i < safe.size(); ++i) {
    if (turns_direction(std::string_view{safe}.substr(i))) {
      html_ += '?';
      i += 2;
    } else if (std::string_view{"&<>\"'"}.find(safe[i]) != std::string_view::npos) {
      html_ += fmt::format("&#{};", static_cast<int>(safe[i]));
    } else {
      html_ += safe[i];
    }
  }
}

Markup::Markup(double number) : html_{fmt::format("{:g}", number)} {}

Markup Markup::filled(std::string_view pattern, std::initializer_list<Markup> parts) {
  Markup whole;
  for (const Markup& part : parts) {
    const std::size_t hole = pattern.find("{}");
    whole.html_.append(pattern.substr(0, hole)).append(part.html_);
    pattern.remove_prefix(hole + 2);
  }
  whole.html_ += pattern;
  return whole;
}

}  // namespace cultivar::html
