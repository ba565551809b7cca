#include "support/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/installation.h"
#include "support/text.h"

namespace cultivar {

Terminal::Terminal(int descriptor)
    : can_redraw_{isatty(descriptor) == 1 && environment_variable("TERM") != "dumb"},
      has_colour_{can_redraw_ && !environment_variable("NO_COLOR")} {
  winsize size{};
  if (!can_redraw_ || ioctl(descriptor, TIOCGWINSZ, &size) != 0) return;
  if (size.ws_col > 4) width_ = size.ws_col;
  if (size.ws_row > 4) height_ = size.ws_row;
}

std::string Terminal::paint(Ink ink, std::string_view text) const {
  if (!has_colour_ || ink == Ink::plain || text.empty()) return std::string{text};
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), text);
}

std::string Terminal::paint_line(Ink ink, std::string_view line) const {
  return paint(ink, clip(line, width_ - 1));
}

}  // namespace cultivar
