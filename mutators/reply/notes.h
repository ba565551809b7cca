#pragma once

#include <string>
#include <string_view>
#include <vector>

/// An agent's NOTES.md.
namespace cultivar {

constexpr std::size_t kMostNotesOfAKind = 5;

/// What a workspace starts with.
constexpr std::string_view kBlankNotes =
    "# What helped\n\n# What did not help\n\n# Plans, for yourself only\n";

struct Findings {
  std::vector<std::string> helped;
  std::vector<std::string> did_not_help;
};

/// The first few points of each kind, a line each. A point is an item of a list, or a paragraph.
/// Only those directly under the first two headings of the blank notes count, and code does not.
Findings findings_in(std::string_view notes);

}  // namespace cultivar
