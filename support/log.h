#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace cultivar {

/// Writes a line to stderr, above the status line if one is shown. Any thread.
void log_line(std::string_view line);

template <typename... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

/// Whether stderr is a terminal that can redraw a line.
bool can_redraw();

/// Replaces the terminal's last line, cut to its width. An empty line removes it. Any thread.
void redraw_status(std::string_view line);

}  // namespace cultivar
