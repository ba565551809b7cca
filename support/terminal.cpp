#include "support/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/installation.h"
#include "support/text.h"

namespace cultivar {

Terminal::Terminal(int descriptor)
    : can_redraw_{isatty(descriptor) == 1 && environment_variable("TERM") != "dumb"},
      has_colour_{can_redraw_ && !environment_variable("NO_COLOR")} {
  winsize size{};
  if (!can_redraw_ || ioctl(descriptor, TIOCGWINSZ, &size) != 0) return;
  if (size.ws_col > 0) width_ = size.ws_col;
  if (size.ws_row > 0) height_ = size.ws_row;
}

std::string Terminal::paint(Ink ink, std::string_view text) const {
  if (!has_colour_ || ink == Ink::plain || text.empty()) return std::string{text};
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), text);
}

std::string Terminal::paint_line(Ink ink, std::string_view line) const {
  return paint(ink, clip(line, width_ - 1));
}

Screen::Screen() {
  sigset_t resize;
  sigemptyset(&resize);
  sigaddset(&resize, SIGWINCH);
  pthread_sigmask(SIG_BLOCK, &resize, nullptr);
  resizes_ = Descriptor{signalfd(-1, &resize, SFD_NONBLOCK | SFD_CLOEXEC)};
}

std::string Screen::frame(const Lines& lines_for) {
  signalfd_siginfo signal{};
  // The size is taken after this, so no change of it can go unnoticed.
  const bool resized = read(resizes_.get(), &signal, sizeof signal) > 0;
  const Terminal terminal{STDOUT_FILENO};
  std::vector<std::string> lines = lines_for(terminal);
  // The cursor rests on a line of its own.
  lines.resize(std::min(lines.size(), terminal.height() - 1));

  // Some terminals wrap the old lines anew and others cut them, so where they now begin is unknown.
  std::string text = drawn_ == 0 ? "" : resized ? "\x1b[H" : fmt::format("\r\x1b[{}A", drawn_);
  for (const std::string& line : lines) text += line + "\x1b[K\n";
  drawn_ = lines.size();
  return text + "\x1b[J";
}

}  // namespace cultivar
