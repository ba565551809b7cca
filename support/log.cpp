#include "support/log.h"

#include <sys/ioctl.h>

#include <cstdio>
#include <mutex>
#include <string>

#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::mutex terminal;
std::string status;

void put(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

void log_line(std::string_view line) {
  const std::scoped_lock lock{terminal};
  put(fmt::format("{}{}\n{}", status.empty() ? "" : kEraseLine, printable(line), status));
}

bool can_redraw() { return isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb"; }

void redraw_status(std::string_view line) {
  const std::scoped_lock lock{terminal};
  std::string next = one_line(line, terminal_width() - 1);
  if (next == status) return;
  status = std::move(next);
  put(fmt::format("{}{}", kEraseLine, status));
}

}  // namespace cultivar
