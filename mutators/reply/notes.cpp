#include "mutators/reply/notes.h"

#include <algorithm>

#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostFindingBytes = 500;

/// The length of "- " or "12. " at the start of a line, or zero.
std::size_t item_mark(std::string_view line) {
  if (line.starts_with("- ") || line.starts_with("* ")) return 2;
  const std::size_t digits = std::min(line.find_first_not_of("0123456789"), line.size());
  return digits > 0 && line.substr(digits).starts_with(". ") ? digits + 2 : 0;
}

/// Null for a heading whose points are not for others.
std::vector<std::string>* list_under(std::string_view heading, Findings& findings) {
  const std::string words = lower_case(heading);
  const auto says = [&](const char* word) { return words.find(word) != std::string::npos; };
  if (!says(" what ") || says("plan")) return nullptr;
  if (says(" not ") || says("n't") || says("failed")) return &findings.did_not_help;
  return says("helped") || says("worked") ? &findings.helped : nullptr;
}

}  // namespace

Findings findings_in(std::string_view notes) {
  Findings findings;
  std::vector<std::string>* list = nullptr;
  bool in_code = false;
  bool in_point = false;
  for (const std::string_view whole : split(notes, '\n')) {
    const std::string_view line = trim(whole);
    const bool is_fence = line.starts_with("```");
    in_code ^= is_fence;
    const std::size_t level = in_code ? 0 : std::min(line.find_first_not_of('#'), line.size());
    // "#12 was faster" is no heading.
    const bool is_heading = level > 0 && line.substr(level).starts_with(' ');
    if (is_heading) list = list_under(line, findings);
    if (in_code || is_fence || is_heading || line.empty() || line.starts_with('|') ||
        list == nullptr) {
      in_point = false;
    } else if (in_point && item_mark(whole) == 0) {
      list->back().append(" ").append(line);
    } else {
      list->emplace_back(line.substr(item_mark(line)));
      in_point = true;
    }
  }
  for (auto* points : {&findings.helped, &findings.did_not_help}) {
    points->resize(std::min(points->size(), kMostNotesOfAKind));
    for (std::string& point : *points) point = one_line(point, kMostFindingBytes);
  }
  return findings;
}

}  // namespace cultivar
