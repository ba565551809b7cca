#include "support/source/diff.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/text.h"

namespace cultivar {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t kContext = 2;
/// Past this many pairs of lines, all of one text is shown as replaced by all of the other.
constexpr std::size_t kMostPairs = 1 << 22;

/// Every line of both, each after its mark, by their longest common subsequence.
std::vector<std::string> align(const Lines& a, const Lines& b) {
  const bool fits = a.size() * b.size() <= kMostPairs;
  const std::size_t width = b.size() + 1;
  std::vector<std::uint32_t> common(fits ? (a.size() + 1) * width : 0);
  const auto at = [&](std::size_t i, std::size_t j) { return fits ? common[(i * width) + j] : 0; };
  for (std::size_t i = fits ? a.size() : 0; i-- > 0;) {
    for (std::size_t j = b.size(); j-- > 0;) {
      common[(i * width) + j] =
          a[i] == b[j] ? at(i + 1, j + 1) + 1 : std::max(at(i + 1, j), at(i, j + 1));
    }
  }
  std::vector<std::string> lines;
  for (std::size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    if (i < a.size() && j < b.size() && a[i] == b[j]) {
      lines.push_back(" " + std::string{a[i++]});
      ++j;
    } else if (j == b.size() || (i < a.size() && at(i + 1, j) >= at(i, j + 1))) {
      lines.push_back("-" + std::string{a[i++]});
    } else {
      lines.push_back("+" + std::string{b[j++]});
    }
  }
  return lines;
}

std::size_t start_of_line(std::string_view text, std::size_t line) {
  std::size_t offset = 0;
  for (; line > 0 && offset < text.size(); --line)
    offset = std::min(text.find('\n', offset), text.size() - 1) + 1;
  return offset;
}

}  // namespace

std::string line_diff(std::string_view before, std::string_view after) {
  const std::vector<std::string> lines = align(split(trim(before), '\n'), split(trim(after), '\n'));
  std::string diff;
  bool in_hunk = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    bool near_change = false;
    for (std::size_t j = i - std::min(i, kContext); j <= i + kContext && j < lines.size(); ++j)
      near_change |= lines[j][0] != ' ';
    if (near_change) diff += (in_hunk ? "" : "@@\n") + lines[i] + "\n";
    in_hunk = near_change;
  }
  return diff;
}

Thirds cut_lines(std::string_view text, std::size_t begin, std::size_t end) {
  const std::size_t first = start_of_line(text, begin);
  const std::size_t last = start_of_line(text, std::max(begin, end));
  return {text.substr(0, first), text.substr(first, last - first), text.substr(last)};
}

Thirds changed_part(std::string_view before, std::string_view after) {
  const Lines a = split(before, '\n');
  const Lines b = split(after, '\n');
  const auto [from_a, from_b] = std::ranges::mismatch(a, b);
  const auto to_b = std::mismatch(a.rbegin(), std::reverse_iterator{from_a}, b.rbegin(),
                                  std::reverse_iterator{from_b})
                        .second;
  return cut_lines(after, from_b - b.begin(), to_b.base() - b.begin());
}

}  // namespace cultivar
