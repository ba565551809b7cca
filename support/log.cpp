#include "support/log.h"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <string>

#include "support/terminal.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::mutex terminal;
std::string status_line;

void put(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

/// Errors and warnings stand out by their first word.
std::string highlighted(const std::string& line) {
  for (const auto& [word, ink] :
       {std::pair<std::string_view, Ink>{"cultivar:", Ink::red}, {"warning:", Ink::yellow}}) {
    if (line.starts_with(word))
      return Terminal{STDERR_FILENO}.paint(ink, word) + line.substr(word.size());
  }
  return line;
}

}  // namespace

void log_line(std::string_view line) {
  const std::scoped_lock lock{terminal};
  put(fmt::format("{}{}\n{}", status_line.empty() ? "" : kEraseLine, highlighted(printable(line)),
                  status_line));
}

bool can_redraw() { return Terminal{STDERR_FILENO}.can_redraw(); }

void redraw_status(std::string_view line) {
  const std::scoped_lock lock{terminal};
  std::string next = Terminal{STDERR_FILENO}.paint_line(Ink::bold, one_line(line, line.size()));
  if (next == status_line) return;
  status_line = std::move(next);
  put(fmt::format("{}{}", kEraseLine, status_line));
}

}  // namespace cultivar
