#pragma once

#include <capnp/blob.h>

#include <concepts>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cultivar::html {

/// HTML that was written in this program's source, with so many `{}` to fill. It does not compile
/// with a hole in a tag but outside quotes, where escaping would not be enough.
template <std::size_t kHoles>
struct Pattern {
  consteval Pattern(const char* literal) : text{literal} {
    std::size_t holes = 0;
    bool in_tag = false;
    bool in_quotes = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '<' || text[i] == '>') in_tag = text[i] == '<';
      if (in_tag && text[i] == '"') in_quotes = !in_quotes;
      if (text.substr(i, 2) != "{}") continue;
      if (in_tag && !in_quotes) throw std::logic_error{"a hole in a tag needs quotes"};
      ++holes;
    }
    if (holes != kHoles) throw std::logic_error{"each hole needs one part"};
  }

  std::string_view text;
};

/// A piece of a page. Any text converts to it, and is escaped as it does. Only `markup` makes tags,
/// so no string that is known only at run time can become one.
class Markup {
 public:
  Markup() = default;
  Markup(std::string_view text);
  Markup(const char* text) : Markup{std::string_view{text}} {}
  Markup(const std::string& text) : Markup{std::string_view{text}} {}
  Markup(capnp::Text::Reader text) : Markup{std::string_view{text.begin(), text.size()}} {}
  Markup(std::integral auto number) : html_{std::to_string(number)} {}
  /// To six significant digits.
  Markup(double number);

  Markup& operator+=(const Markup& more) {
    html_ += more.html_;
    return *this;
  }
  friend Markup operator+(Markup first, const Markup& second) {
    first += second;
    return first;
  }

  [[nodiscard]] bool empty() const { return html_.empty(); }
  [[nodiscard]] const std::string& html() const { return html_; }

 private:
  template <typename... Parts>
  friend Markup markup(Pattern<sizeof...(Parts)> pattern, const Parts&... parts);

  static Markup filled(std::string_view pattern, std::initializer_list<Markup> parts);

  std::string html_;
};

/// `markup("<p>{}</p>", idea)`
template <typename... Parts>
Markup markup(Pattern<sizeof...(Parts)> pattern, const Parts&... parts) {
  return Markup::filled(pattern.text, {Markup(parts)...});
}

}  // namespace cultivar::html
