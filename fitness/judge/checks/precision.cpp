#include "fitness/judge/checks/precision.h"

#include <algorithm>

#include "fitness/judge/checks/rounding_noise.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// A reference that is itself precise moves this much less for this much less noise.
constexpr double kLessNoise = 256;
constexpr double kLessMovement = 40;
/// A tight limit is this many times under the movement, and a loose one so many times over it.
constexpr double kUnderMovement = 4;
constexpr double kOverMovement = 2;
/// Over a few values, both the movement and a kernel's error vary this much by chance.
constexpr double kChance = 3;

bool is_wide(double rounding) { return rounding <= rounding_of(Dtype::FLOAT32); }

void merge(std::vector<Tally>& sums, const std::vector<Tally>& more) {
  sums.resize(std::max(sums.size(), more.size()));
  for (std::size_t i = 0; i < more.size(); ++i) sums[i].merge(more[i]);
}

}  // namespace

PrecisionGauge::PrecisionGauge(TaskContext& context, const WorkloadState& workload)
    : context_{context}, workload_{workload} {
  for (unsigned i = 0; const Slot& input : workload.layout.inputs()) {
    if (is_continuous(workload.kinds[i++]))
      rounding_ = std::max(rounding_, rounding_of(input.dtype));
  }
  const double single = rounding_of(Dtype::FLOAT32);
  noise_ = rounding_ < single ? single : rounding_of(Dtype::FLOAT16);
}

void PrecisionGauge::add(const Case& secret) {
  const auto needs_more = [&](const Slot& output) {
    return is_floating(output.dtype) && output.values > 0 && output.values * cases_ < kFewestValues;
  };
  if (context_.task().getPolicy().getLowerPrecision() || rounding_ == 0 ||
      std::ranges::none_of(workload_.layout.outputs(), needs_more)) {
    return;
  }
  ++cases_;
  merge(coarse_, rounding_noise(context_, workload_, secret, noise_));
  if (is_wide(rounding_))
    merge(fine_, rounding_noise(context_, workload_, secret, noise_ / kLessNoise));
}

PrecisionLimit PrecisionGauge::limit_for(unsigned output) const {
  const Slot& slot = workload_.layout.outputs()[output];
  if (output >= coarse_.size() || !is_floating(slot.dtype) || coarse_[output].non_finite > 0)
    return {};
  const double moved = coarse_[output].relative_error();
  const double own_rounding = rounding_of(slot.dtype);
  if (output < fine_.size() && own_rounding <= rounding_ &&
      fine_[output].relative_error() < moved / kLessMovement) {
    return {std::max(moved / kUnderMovement, noise_ / 32), true};
  }
  // A wide reference that is not precise may also be biased, which no noise shows.
  const double least = is_wide(rounding_) ? rounding_of(Dtype::BFLOAT16) : rounding_;
  const double chance = slot.values * cases_ < kFewestValues ? kChance : 1;
  return {chance * kOverMovement * std::max({moved, least, own_rounding})};
}

}  // namespace cultivar
