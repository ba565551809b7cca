#include "tasks/kernel/python_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace cultivar {
namespace {

/// The length of the string literal that `text` starts with.
std::size_t literal_length(std::string_view text) {
  const bool triple = text.starts_with(R"(""")") || text.starts_with("'''");
  const std::string_view quote = text.substr(0, triple ? 3 : 1);
  std::size_t at = quote.size();
  while (at < text.size() && !text.substr(at).starts_with(quote)) at += text[at] == '\\' ? 2 : 1;
  return at + quote.size();
}

/// The source less its comments, its strings, and whatever is inside more than one bracket.
/// Line breaks inside brackets become spaces, so a function's header is one line.
std::string outline_of(std::string_view source) {
  std::string outline;
  int depth = 0;
  while (!source.empty()) {
    const char letter = source.front();
    std::size_t length = 1;
    if (letter == '#') {
      length = source.find('\n');
    } else if (letter == '"' || letter == '\'') {
      length = literal_length(source);
    } else {
      if (letter == '(' || letter == '[' || letter == '{') ++depth;
      if (depth <= 1) outline += letter == '\n' && depth > 0 ? ' ' : letter;
      if (letter == ')' || letter == ']' || letter == '}') --depth;
    }
    source.remove_prefix(std::min(length, source.size()));
  }
  return outline;
}

std::vector<std::string> positional_names(std::string_view parameters) {
  std::vector<std::string> names;
  for (const std::string_view parameter : split(parameters, ',')) {
    const std::string_view name = trim(parameter.substr(0, parameter.find_first_of(":=")));
    if (name.starts_with('*')) break;
    if (!name.empty() && name != "/") names.emplace_back(name);
  }
  return names;
}

}  // namespace

std::optional<std::vector<std::string>> python_parameters(std::string_view source,
                                                          std::string_view function) {
  constexpr std::string_view kDef = "def ";
  const std::string outline = outline_of(source);
  for (std::string_view line : split(outline, '\n')) {
    if (!line.starts_with(kDef)) continue;
    line.remove_prefix(kDef.size());
    const std::size_t open = line.find('(');
    if (open == std::string_view::npos || trim(line.substr(0, open)) != function) continue;
    line.remove_prefix(open + 1);
    return positional_names(line.substr(0, line.find(')')));
  }
  return std::nullopt;
}

bool python_defines(std::string_view source, std::string_view name) {
  const std::string outline = outline_of(source);
  return std::ranges::any_of(split(outline, '\n'), [&](std::string_view line) {
    if (line.starts_with("from ") || line.starts_with("import ")) {
      return std::ranges::any_of(split(line, ','), [&](std::string_view item) {
        return trim(item.substr(0, item.find(')'))).ends_with(fmt::format(" {}", name)) ||
               trim(item) == name;
      });
    }
    if (line.starts_with(' ')) return false;
    for (const std::string_view word : {"def ", "class "}) {
      if (line.starts_with(word)) line.remove_prefix(word.size());
    }
    const std::size_t end = line.find_first_of("(:=");
    return end != std::string_view::npos && trim(line.substr(0, end)) == name;
  });
}

}  // namespace cultivar
