#include "fitness/judge/checks/input_kind.h"

#include <algorithm>

#include "fitness/judge/checks/comparison.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kSampledValues = 1 << 16;
constexpr std::size_t kFewestForDistribution = 64;
/// An additive mask shuts a place out with a number that is no greater than this.
constexpr double kMaskedOut = -9984;

InputKind kind_of(Distribution::Reader distribution) {
  using enum Distribution::Kind;
  const Distribution::Kind kind = distribution.getKind();
  if (kind == CAUSAL_MASK) return InputKind::mask;
  if (kind == ONES || kind == ZEROS) return InputKind::constant;
  if (kind != INTEGERS) return InputKind::real;
  return distribution.getLow() == 0 && distribution.getHigh() == 2 ? InputKind::mask
                                                                   : InputKind::whole;
}

bool looks_normal(const Samples& values) {
  constexpr double kUsualMedianDeviation = 0.67;
  const double spread = median_absolute_deviation(values) / kUsualMedianDeviation;
  return values.size() >= kFewestForDistribution && spread > 0.5 && spread < 2 &&
         std::abs(mean(values)) < 0.4 * spread && std::ranges::max(values) > 1.7 * spread;
}

InputKind kind_of(const Slot& slot, const Samples& values) {
  if (is_complex(slot.dtype)) return looks_normal(values) ? InputKind::normal : InputKind::real;
  const auto all = [&](const auto& holds) { return std::ranges::all_of(values, holds); };
  const bool is_level = all([&](double each) { return each == values[0]; });
  const bool has_two_states = all([](double each) { return each == 0 || each == 1; }) ||
                              all([](double each) { return each == 0 || each <= kMaskedOut; });
  const bool is_named_mask = lower_case(slot.name).find("mask") != std::string::npos;
  if (slot.dtype == Dtype::BOOL || (has_two_states && (!is_level || is_named_mask)))
    return InputKind::mask;
  if (!is_floating(slot.dtype)) return InputKind::whole;
  if (is_level) return InputKind::constant;
  if (all([](double each) { return each == std::floor(each); })) return InputKind::whole;
  const bool is_wide = size_of(slot.dtype) > 1;
  return is_wide && looks_normal(values) ? InputKind::normal : InputKind::real;
}

}  // namespace

std::vector<InputKind> kinds_of_inputs(Accelerator& accelerator, const Layout& layout,
                                       const Case& sample) {
  std::vector<InputKind> kinds;
  for (const Slot& slot : layout.inputs()) {
    const Input::Reader source = layout.workload().getInputs()[kinds.size()];
    if (layout.task().getInputs()[kinds.size()].getByValue() || slot.values == 0 ||
        slot.dtype == Dtype::FLOAT4_E2M1 || slot.dtype == Dtype::FLOAT8_E8M0FNU) {
      kinds.push_back(InputKind::opaque);
    } else if (source.isRandom()) {
      kinds.push_back(kind_of(source.getRandom()));
    } else {
      kinds.push_back(kind_of(slot, Inspector{accelerator, layout}.values_of(
                                        slot, sample.region.get(), 0, kSampledValues)));
    }
  }
  return kinds;
}

}  // namespace cultivar
