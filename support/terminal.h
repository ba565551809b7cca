#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cultivar {

/// Each is its parameter in an SGR sequence.
enum class Ink { plain = 0, bold = 1, faint = 2, red = 31, green = 32, yellow = 33 };

/// What is behind stdout or stderr at this moment.
class Terminal {
 public:
  explicit Terminal(int descriptor);

  /// False for a pipe, a file and TERM=dumb.
  [[nodiscard]] bool can_redraw() const { return can_redraw_; }
  [[nodiscard]] std::size_t height() const { return height_; }

  /// The text in that ink, unless this cannot redraw or NO_COLOR is set.
  [[nodiscard]] std::string paint(Ink ink, std::string_view text) const;
  /// The same, cut so that it cannot wrap.
  [[nodiscard]] std::string paint_line(Ink ink, std::string_view line) const;

 private:
  bool can_redraw_;
  bool has_colour_;
  std::size_t width_ = 80;
  std::size_t height_ = 24;
};

}  // namespace cultivar
