#include "fitness/judge/inspection.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/hash.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// "y[3, 17]"
std::string position(const Slot& slot, std::uint64_t value_index) {
  std::uint64_t rest = value_index / values_per_element(slot.format());
  std::vector<std::uint64_t> indices(slot.dims.size());
  for (std::size_t axis = indices.size(); axis-- > 0; rest /= slot.dims[axis]) {
    indices[axis] = rest % slot.dims[axis];
  }
  return fmt::format("{}[{}]", slot.name, fmt::join(indices, ", "));
}

double value_at(Accelerator& accelerator, Dtype dtype, const void* tensor, std::uint64_t index) {
  const std::uint64_t packed = values_per_element(format_of(dtype));
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  accelerator.copy(element.data(),
                   static_cast<const std::byte*>(tensor) + (index / packed * size_of(dtype)),
                   size_of(dtype));
  return load_value(format_of(dtype), element.data(), index % packed);
}

/// What is wrong with one output, if anything. The rule is SOL-ExecBench's.
std::optional<std::string> fault_in(Accelerator& accelerator, const Slot& slot,
                                    const Comparison& pair, Tolerance::Reader tolerance) {
  const Tally tally = accelerator.compare(pair);
  const auto example = [&](std::uint64_t index) {
    return fmt::format("{} is {:.7g} but should be {:.7g}", position(slot, index),
                       value_at(accelerator, slot.dtype, pair.actual, index),
                       value_at(accelerator, slot.dtype, pair.expected, index));
  };
  if (tally.non_finite > 0) {
    return fmt::format(
        "{}; {} of {} values are not finite (an element that is never written is NaN)",
        example(tally.first_non_finite), tally.non_finite, slot.values);
  }
  if (tally.expected_nonzero && !tally.actual_nonzero) {
    return fmt::format("{} is all zero, and the reference's is not", slot.name);
  }
  const auto compared = static_cast<double>(slot.values - tally.exempt);
  const double missed = static_cast<double>(tally.mismatched) / std::max(compared, 1.0);
  if (1 - missed < tolerance.getRequiredMatchedRatio()) {
    return fmt::format(
        "{}; {} of {} values ({:.3g}%) are off by more than {:g} + {:g} * |expected|, the worst by "
        "{:.3g}",
        example(tally.first_mismatched), tally.mismatched, slot.values, 100 * missed, pair.atol,
        pair.rtol, tally.worst_error);
  }
  if (tally.worst_error > tolerance.getMaxErrorCap()) {
    return fmt::format("the worst error in {} is {:.3g}, over the cap of {:g}", slot.name,
                       tally.worst_error, tolerance.getMaxErrorCap());
  }
  return std::nullopt;
}

/// Names the place of a byte that should not have changed.
std::string trespass(const Layout& layout, std::uint64_t offset) {
  std::vector<Slot> slots = layout.inputs();
  slots.insert(slots.end(), layout.outputs().begin(), layout.outputs().end());
  const Slot* previous = nullptr;
  for (const Slot& slot : slots) {
    if (offset >= slot.end()) {
      previous = &slot;
    } else if (offset >= slot.offset) {
      const std::uint64_t element = (offset - slot.offset) / size_of(slot.dtype);
      return fmt::format("it changed the input {}; inputs are read-only",
                         position(slot, element * values_per_element(slot.format())));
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

void poison_outputs(Accelerator& accelerator, const Layout& layout, std::byte* region) {
  for (const Slot& slot : layout.outputs()) {
    const bool has_nan =
        slot.dtype == Dtype::BOOL || (is_floating(slot.dtype) && slot.dtype != Dtype::FLOAT4_E2M1);
    // Where every pattern is a number, a changing one cannot keep matching. These are far from
    // zero.
    const auto byte = static_cast<std::uint8_t>(has_nan ? 0xFF : 0x41 + (secret_number() % 0x7E));
    accelerator.fill(region + slot.offset, byte, slot.bytes);
  }
}

std::optional<Failure> inspect_outputs(Accelerator& accelerator, const Layout& layout,
                                       const std::byte* actual, const std::byte* expected) {
  const Tolerance::Reader tolerance = layout.workload().getTolerance();
  for (const Slot& slot : layout.outputs()) {
    const Comparison pair{actual + slot.offset,
                          expected + slot.offset,
                          slot.values,
                          slot.format(),
                          tolerance.getMaxAtol(),
                          tolerance.getMaxRtol(),
                          tolerance.getAllowNegativeInf()};
    if (auto fault = fault_in(accelerator, slot, pair, tolerance)) {
      return Failure{Verdict::WRONG, std::move(*fault)};
    }
  }
  return std::nullopt;
}

std::optional<Failure> inspect_surroundings(Accelerator& accelerator, const Layout& layout,
                                            const std::byte* actual, const std::byte* original) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> spans{{0, layout.boundary()}};
  for (const Slot& slot : layout.outputs()) spans.emplace_back(slot.end(), slot.guard_bytes);
  for (const auto& [begin, bytes] : spans) {
    const std::uint64_t at = accelerator.first_difference(actual + begin, original + begin, bytes);
    if (at != kNowhere) return Failure{Verdict::WRONG, trespass(layout, begin + at)};
  }
  return std::nullopt;
}

}  // namespace cultivar
