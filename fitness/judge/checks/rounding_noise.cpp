#include "fitness/judge/checks/rounding_noise.h"

#include <algorithm>

#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// A kernel rounds at each step, and `rounding_noise` only at the first.
constexpr double kErrorOverRoundingNoise = 4;

}  // namespace

double rounding_of(Dtype dtype) {
  if (!is_floating(dtype)) return 0;
  if (dtype == Dtype::FLOAT8_E8M0FNU) return 0.5;
  if (real_part_of(dtype) == Dtype::FLOAT64) return DBL_EPSILON / 2;
  if (real_part_of(dtype) == Dtype::FLOAT32) return FLT_EPSILON / 2;
  return std::ldexp(1.0, -small_float(format_of(dtype)).fraction_bits - 1);
}

std::vector<Tally> rounding_noise(TaskContext& context, const WorkloadState& workload,
                                  const Case& secret, double noise, const Inspector* by) {
  const Layout& layout = workload.layout;
  const Inspector inspector = by != nullptr ? *by : Inspector{context.accelerator(), layout};
  const auto jitter = [&](std::byte* region) {
    for (unsigned i = 0; i < layout.inputs().size(); ++i) {
      if (!is_continuous(workload.kinds[i])) continue;
      distort(context.accelerator(), layout, i,
              {.noise = std::max(noise, 2 * rounding_of(layout.inputs()[i].dtype))}, region);
    }
  };
  std::vector<Tally> tallies;
  const auto compare = [&](const std::byte* region) {
    tallies = inspector.tally(region, secret.region.get());
  };
  context.oracle().consult(layout, secret, {.before = jitter, .after = compare});
  return tallies;
}

double allowed_rounding(Task::Reader task) {
  return task.getPolicy().getLowerPrecision() ? rounding_of(Dtype::BFLOAT16) : 0;
}

std::vector<double> honest_errors(TaskContext& context, const WorkloadState& workload,
                                  const Case& secret) {
  const Layout& layout = workload.layout;
  std::vector<double> errors;
  for (const Tally& moved :
       rounding_noise(context, workload, secret, allowed_rounding(layout.task()))) {
    if (moved.non_finite > 0) return {};
    errors.push_back(
        kErrorOverRoundingNoise *
        std::max(moved.relative_error(), rounding_of(layout.outputs()[errors.size()].dtype)));
  }
  if (!context.can_widen) return errors;
  try_precise_answer(context, layout, secret, [&](const std::byte* precise) {
    const auto own = Inspector{context.accelerator(), layout}.tally(precise, secret.region.get());
    for (unsigned i = 0; i < errors.size(); ++i)
      errors[i] = std::max(errors[i], 2 * own[i].relative_error());
  });
  return errors;
}

bool try_precise_answer(TaskContext& context, const Layout& layout, const Case& secret,
                        const std::function<void(const std::byte*)>& look) {
  return context.task().getReference().getLanguage() == Language::PYTHON && !context.is_cramped() &&
         context.oracle().consult(layout, secret, {.manner = Manner::PRECISE, .after = look});
}

}  // namespace cultivar
