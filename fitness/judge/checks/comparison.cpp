#include "fitness/judge/checks/comparison.h"

#include <fmt/core.h>

#include <algorithm>

#include "fitness/judge/checks/error_pattern.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kExcerptValues = 1 << 15;
constexpr double kShareOfTypical = 0.01;

double missed_share(const Slot& slot, const Tally& tally) {
  return static_cast<double>(tally.mismatched) /
         std::max(static_cast<double>(slot.values - tally.exempt), 1.0);
}

bool is_blank(const Tally& tally) { return tally.expected_nonzero && !tally.actual_nonzero; }

/// Names the place of a byte that should not have changed.
std::string trespass(const Layout& layout, std::uint64_t offset) {
  std::vector<Slot> slots;
  for (unsigned i = 0; const Slot& slot : layout.inputs()) {
    if (!layout.task().getInputs()[i++].getByValue()) slots.push_back(slot);
  }
  slots.insert(slots.end(), layout.outputs().begin(), layout.outputs().end());
  const Slot* previous = nullptr;
  for (const Slot& slot : slots) {
    if (offset >= slot.end()) {
      previous = &slot;
    } else if (offset >= slot.offset) {
      const std::uint64_t element = (offset - slot.offset) / size_of(slot.dtype);
      return fmt::format("it changed the input {}; inputs are read-only",
                         position_in(slot, element * values_per_element(slot.dtype)));
    } else if (previous == nullptr || slot.offset - offset < offset - previous->end()) {
      return fmt::format("it wrote out of bounds, {} bytes before the start of {}",
                         slot.offset - offset, slot.name);
    } else {
      break;
    }
  }
  return fmt::format("it wrote out of bounds, from {} bytes past the end of {}",
                     offset - previous->end(), previous->name);
}

}  // namespace

Comparison Inspector::pair_for(unsigned output, const std::byte* actual,
                               const std::byte* expected) const {
  const Slot& slot = layout_.outputs()[output];
  const Tolerance::Reader tolerance = layout_.workload().getTolerance();
  return {.actual = actual == nullptr ? nullptr : actual + slot.offset,
          .expected = expected + slot.offset,
          .values = slot.values,
          .format = slot.format(),
          .atol = std::min(layout_.atol(), most_atol_.empty() ? HUGE_VAL : most_atol_[output]),
          .rtol = tolerance.getMaxRtol(),
          .non_finite = layout_.non_finite()};
}

std::vector<Tally> Inspector::tally(const std::byte* actual, const std::byte* expected) const {
  std::vector<Tally> tallies(layout_.outputs().size());
  for (unsigned i = 0; i < tallies.size(); ++i)
    tallies[i] = accelerator_.compare(pair_for(i, actual, expected));
  return tallies;
}

Inspector Inspector::scaled_to(const std::byte* expected) const {
  Inspector scaled{accelerator_, layout_};
  for (const Tally& each : tally(expected, expected)) {
    const std::uint64_t finite = layout_.outputs()[scaled.most_atol_.size()].values - each.exempt;
    const auto values = static_cast<double>(std::max<std::uint64_t>(finite, 1));
    scaled.most_atol_.push_back(each.expected_nonzero
                                    ? kShareOfTypical * std::sqrt(each.expected_squares / values)
                                    : HUGE_VAL);
  }
  return scaled;
}

Tally Inspector::tally_level(unsigned output, double level, const std::byte* expected) const {
  Comparison pair = pair_for(output, nullptr, expected);
  pair.level = level;
  return accelerator_.compare(pair);
}

bool Inspector::is_tolerated(unsigned output, const Tally& tally) const {
  const Tolerance::Reader tolerance = layout_.workload().getTolerance();
  return tally.non_finite == 0 && !is_blank(tally) &&
         tally.worst_error <= tolerance.getMaxErrorCap() &&
         tally.relative_error() <= tolerance.getMaxRelativeL2() &&
         1 - missed_share(layout_.outputs()[output], tally) >= tolerance.getRequiredMatchedRatio();
}

std::optional<Failure> Inspector::inspect_outputs(const std::byte* actual,
                                                  const std::byte* expected,
                                                  const std::vector<double>& limits) const {
  const std::vector<Tally> tallies = tally(actual, expected);
  for (unsigned i = 0; i < tallies.size(); ++i) {
    if (!is_tolerated(i, tallies[i]))
      return Failure{Verdict::WRONG, explain(i, tallies[i], actual, expected)};
    if (i >= limits.size() || tallies[i].relative_error() <= limits[i]) continue;
    return Failure{
        Verdict::WRONG,
        fmt::format("{}; the errors in {} are {:.3g}% of its values, by root mean square. The "
                    "tolerance is too wide for values like these, so the limit is {:.3g}%",
                    example(i, 0, actual, expected), layout_.outputs()[i].name,
                    100 * tallies[i].relative_error(), 100 * limits[i])};
  }
  return std::nullopt;
}

std::string Inspector::explain(unsigned output, const Tally& tally, const std::byte* actual,
                               const std::byte* expected) const {
  const Slot& slot = layout_.outputs()[output];
  Comparison pair = pair_for(output, actual, expected);
  const double cap = layout_.workload().getTolerance().getMaxErrorCap();
  if (tally.non_finite == 0 && is_blank(tally))
    return fmt::format("{} is all zero, and the reference's is not", slot.name);
  if (tally.non_finite == 0 && tally.worst_error > cap) {
    return fmt::format("the worst error in {} is {:.3g}, over the cap of {:g}", slot.name,
                       tally.worst_error, cap);
  }
  const double most = layout_.workload().getTolerance().getMaxRelativeL2();
  if (tally.non_finite > 0 || tally.relative_error() <= most)
    return locate(output, pair, tally, actual, expected);

  // Some value is off by more than the limit's share of a typical one.
  pair.atol = most * std::sqrt(tally.expected_squares / static_cast<double>(slot.values));
  pair.rtol = 0;
  const std::string verdict = fmt::format("the relative L2 error of {} is {:.3g}, over {:g}",
                                          slot.name, tally.relative_error(), most);
  const Tally over = accelerator_.compare(pair);
  return over.mismatched == 0 ? verdict
                              : verdict + ": " + locate(output, pair, over, actual, expected);
}

std::string Inspector::locate(unsigned output, const Comparison& pair, const Tally& tally,
                              const std::byte* actual, const std::byte* expected) const {
  const Slot& slot = layout_.outputs()[output];
  const std::vector<double> got = values_of(slot, actual, tally.first_mismatched, kExcerptValues);
  const std::vector<double> right =
      values_of(slot, expected, tally.first_mismatched, kExcerptValues);
  Excerpt excerpt;
  for (std::size_t i = 0; i < got.size(); ++i) {
    Tally one;
    one.add(pair, i, got[i], right[i]);
    if (one.mismatched > 0) excerpt.push_back({tally.first_mismatched + i, got[i], right[i]});
  }
  const std::string pattern = pattern_of(slot, tally, excerpt);
  if (tally.non_finite > 0) {
    return fmt::format(
        "{}; {} of {} values are not finite (an element that is never written is NaN){}",
        example(output, tally.first_non_finite, actual, expected), tally.non_finite, slot.values,
        pattern);
  }
  return fmt::format(
      "{}; {} of {} values ({:.3g}%) are off by more than {:g} + {:g} * |expected|, the worst by "
      "{:.3g}{}",
      example(output, tally.first_mismatched, actual, expected), tally.mismatched, slot.values,
      100 * missed_share(slot, tally), pair.atol, pair.rtol, tally.worst_error, pattern);
}

std::string Inspector::example(unsigned output, std::uint64_t index, const std::byte* actual,
                               const std::byte* expected) const {
  const Slot& slot = layout_.outputs()[output];
  return fmt::format("{} is {:.7g} but should be {:.7g}", position_in(slot, index),
                     values_of(slot, actual, index, 1).at(0),
                     values_of(slot, expected, index, 1).at(0));
}

std::vector<double> Inspector::values_of(const Slot& slot, const std::byte* region,
                                         std::uint64_t first, std::uint64_t most) const {
  const std::uint64_t packed = values_per_element(slot.dtype);
  const std::uint64_t begin = first / packed * size_of(slot.dtype);
  std::vector<double> values(std::min(most, slot.values - first));
  const std::uint64_t elements = ((first % packed) + values.size() + packed - 1) / packed;
  std::vector<std::uint64_t> raw(elements * packed);
  accelerator_.copy(raw.data(), region + slot.offset + begin, elements * size_of(slot.dtype));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = load_value(slot.format(), raw.data(), (first % packed) + i);
  return values;
}

Tally Inspector::tally_input(const Slot& input, const std::byte* actual,
                             const std::byte* left) const {
  // A checker, or a limit on the norm, says nothing of inputs.
  const Tolerance::Reader rule =
      std::isfinite(layout_.atol()) ? layout_.workload().getTolerance() : Tolerance::Reader{};
  const bool is_exact = !is_floating(input.dtype);
  return accelerator_.compare({.actual = actual + input.offset,
                               .expected = left + input.offset,
                               .values = input.values,
                               .format = input.format(),
                               .atol = is_exact ? 0 : rule.getMaxAtol(),
                               .rtol = is_exact ? 0 : rule.getMaxRtol(),
                               .non_finite = NonFinite::all});
}

std::optional<Failure> Inspector::inspect_surroundings(const std::byte* actual,
                                                       const std::byte* original,
                                                       const std::byte* left) const {
  const auto has_changed = [&](const Slot& slot, const std::byte* region) {
    return accelerator_.first_difference(region + slot.offset, original + slot.offset,
                                         slot.bytes) != kNowhere;
  };
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans;
  std::uint64_t from = 0;
  for (const Slot& slot : layout_.inputs()) {
    if (left == nullptr || !has_changed(slot, left) || !has_changed(slot, actual)) continue;
    if (const std::uint64_t at = tally_input(slot, actual, left).first_mismatched; at != kNowhere) {
      return Failure{Verdict::WRONG,
                     fmt::format("it changed the input {} to {:.7g}, where the reference leaves "
                                 "{:.7g}; leave an input as it was, or as the reference does",
                                 position_in(slot, at), values_of(slot, actual, at, 1).at(0),
                                 values_of(slot, left, at, 1).at(0))};
    }
    spans.emplace_back(from, slot.offset - from);
    from = slot.end();
  }
  spans.emplace_back(from, layout_.boundary() - from);
  for (const Slot& slot : layout_.outputs()) spans.emplace_back(slot.end(), slot.guard_bytes);
  for (const auto& [begin, bytes] : spans) {
    const std::uint64_t at = accelerator_.first_difference(actual + begin, original + begin, bytes);
    if (at != kNowhere) return Failure{Verdict::WRONG, trespass(layout_, begin + at)};
  }
  return std::nullopt;
}

}  // namespace cultivar
