#include "mutators/regions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

std::vector<std::string_view> protected_lines(std::string_view source) {
  std::vector<std::string_view> lines = split(trim(source), '\n');
  const std::vector<Hole> regions = regions_in(trim(source));
  const bool never_ends = !regions.empty() && regions.back().end == lines.size();
  for (const auto [begin, end] : std::views::reverse(regions))
    lines.erase(lines.begin() + begin, lines.begin() + end);
  // The marker of a region that is never ended may be the file's last line, and so be trimmed.
  if (never_ends)
    lines.back() = lines.back().substr(0, lines.back().find_last_not_of(" \t\r\f\v") + 1);
  return lines;
}

}  // namespace

bool has_regions(std::string_view source) { return !regions_in(source).empty(); }

std::vector<Hole> regions_in(std::string_view source) {
  std::vector<Hole> regions;
  bool inside = false;
  for (unsigned next = 1; const std::string_view line : split(source, '\n')) {
    const bool starts = line.find("EVOLVE-BLOCK-START") != std::string_view::npos;
    const bool ends = line.find("EVOLVE-BLOCK-END") != std::string_view::npos;
    // A line that names both markers is only talking about them.
    if (starts != ends) inside = starts;
    if (starts && !ends) regions.push_back({next, next});
    if (inside) regions.back().end = next;
    ++next;
  }
  return regions;
}

std::string frame_of(std::string_view source) {
  return fmt::format("{}\n", fmt::join(protected_lines(source), "\n"));
}

void check_regions(std::string_view parent, std::string_view child) {
  if (!has_regions(parent)) return;
  const std::vector<std::string_view> kept = protected_lines(parent);
  const std::vector<std::string_view> given = protected_lines(child);
  if (kept == given) return;

  const auto [expected, found] = std::ranges::mismatch(kept, given);
  const auto show = [](auto line, auto end) {
    return line == end ? "the end of the file" : fmt::format("`{}`", clip(*line, 160));
  };
  throw InputError{
      "only lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change, but {} stands where "
      "the parent has {}; keep the markers and all else byte for byte",
      show(found, given.end()), show(expected, kept.end())};
}

}  // namespace cultivar
