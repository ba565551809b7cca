#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.h"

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

/// Lines on stdout's terminal, each set drawn over the last. Make it before any thread starts,
/// since it takes over SIGWINCH.
class Screen {
 public:
  using Lines = std::function<std::vector<std::string>(const Terminal&)>;

  Screen();

  /// A descriptor that is readable from a change of the terminal's size until the next `frame`.
  [[nodiscard]] int resizes() const { return resizes_.get(); }
  /// What to print so that these lines, none of which may wrap, replace the last. Those that the
  /// terminal has no height for are left out.
  [[nodiscard]] std::string frame(const Lines& lines_for);

 private:
  Descriptor resizes_;
  std::size_t drawn_ = 0;
};

}  // namespace cultivar
