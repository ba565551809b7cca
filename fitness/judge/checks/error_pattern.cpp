#include "fitness/judge/checks/error_pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "support/statistics.h"

namespace cultivar {
namespace {

/// Fewer wrong values than this make a pattern by chance.
constexpr std::size_t kEnough = 8;
/// How closely a rule must fit, as a share of what it explains.
constexpr double kCloseFit = 0.1;

std::string extent_of(const Slot& slot, const Tally& tally) {
  if (tally.mismatched < 2 || tally.mismatched == slot.values) return {};
  const bool unbroken = tally.mismatched == tally.last_mismatched - tally.first_mismatched + 1;
  return fmt::format("; they {} to {}{}", unbroken ? "run without a gap" : "reach",
                     position_in(slot, tally.last_mismatched),
                     tally.last_mismatched + 1 == slot.values ? ", the last" : "");
}

std::string spacing_of(const Slot& slot, const Excerpt& excerpt) {
  const std::uint64_t columns = slot.dims.empty() ? 1 : slot.dims.back();
  std::uint64_t period = 0;
  std::uint64_t low = columns;
  std::uint64_t high = 0;
  for (const WrongValue& value : excerpt) {
    const std::uint64_t column = value.index / values_per_element(slot.dtype) % columns;
    period = std::gcd(period, value.index - excerpt.front().index);
    low = std::min(low, column);
    high = std::max(high, column);
  }
  const bool several_rows = excerpt.back().index - excerpt.front().index >= columns;
  if (several_rows && 2 * (high - low + 1) <= columns) {
    return fmt::format("; the first {} all have a last index from {} to {}", excerpt.size(), low,
                       high);
  }
  return period > 1
             ? fmt::format("; the first {} lie a multiple of {} apart", excerpt.size(), period)
             : "";
}

/// The samples' middle, if most of them are much nearer to it than it is to `neutral`.
std::optional<double> common_value(const Samples& samples, double neutral) {
  if (samples.size() < kEnough) return std::nullopt;
  const double middle = median(samples);
  const bool fits = median_absolute_deviation(samples) < kCloseFit * std::abs(middle - neutral);
  return fits ? std::optional{middle} : std::nullopt;
}

std::string manner_of(const Excerpt& excerpt) {
  Samples ratios;
  Samples offsets;
  for (const auto& [index, actual, expected] : excerpt) {
    if (std::isfinite(actual / expected)) ratios.push_back(actual / expected);
    if (std::isfinite(actual - expected)) offsets.push_back(actual - expected);
  }
  if (const auto ratio = common_value(ratios, 1); ratio && std::abs(*ratio) > kCloseFit) {
    return fmt::format("; most are about {:.4g} times the right value", *ratio);
  }
  if (const auto offset = common_value(offsets, 0))
    return fmt::format("; most are off by about {:+.4g}", *offset);
  const bool zeros =
      std::ranges::all_of(excerpt, [](const auto& value) { return value.actual == 0; });
  return zeros ? "; they are zero" : "";
}

}  // namespace

std::string pattern_of(const Slot& slot, const Tally& tally, const Excerpt& excerpt) {
  const std::string extent = extent_of(slot, tally);
  return excerpt.size() < kEnough ? extent
                                  : extent + spacing_of(slot, excerpt) + manner_of(excerpt);
}

}  // namespace cultivar
