#pragma once

#include <string>
#include <string_view>

namespace cultivar {

/// The changed lines with "-" or "+" before them, and two lines of context around each change.
std::string line_diff(std::string_view before, std::string_view after);

/// A text in three parts, each of whole lines. They point into it.
struct Thirds {
  std::string_view prefix;
  std::string_view middle;
  std::string_view suffix;
};

/// The middle is the lines from `begin` up to `end`.
Thirds cut_lines(std::string_view text, std::size_t begin, std::size_t end);

/// `after`, with the lines that it shares with the start and the end of `before` set apart.
Thirds changed_part(std::string_view before, std::string_view after);

}  // namespace cultivar
