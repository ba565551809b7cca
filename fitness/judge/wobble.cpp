#include "fitness/judge/wobble.h"

#include <algorithm>

#include "fitness/judge/inspection.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// A kernel rounds at each step, and the wobble only at the first.
constexpr double kErrorOverWobble = 4;

}  // namespace

double rounding_of(Dtype dtype) {
  if (!is_floating(dtype)) return 0;
  if (dtype == Dtype::FLOAT64) return DBL_EPSILON / 2;
  if (dtype == Dtype::FLOAT32) return FLT_EPSILON / 2;
  return std::ldexp(1.0, -small_float(format_of(dtype)).fraction_bits - 1);
}

std::vector<Tally> wobble(Bench& bench, const Layout& layout, const Case& secret, double noise) {
  const auto jitter = [&](std::byte* region) {
    for (unsigned i = 0; i < layout.inputs().size(); ++i) {
      if (!can_distort(layout, i)) continue;
      distort(bench.accelerator(), layout, i,
              {.noise = std::max(noise, 2 * rounding_of(layout.inputs()[i].dtype))}, region);
    }
  };
  std::vector<Tally> tallies;
  const auto compare = [&](const std::byte* region) {
    tallies = Inspector{bench.accelerator(), layout}.tally(region, secret.region.get());
  };
  bench.oracle().consult(layout, secret, {.before = jitter, .after = compare});
  return tallies;
}

std::vector<double> honest_errors(Bench& bench, const Layout& layout, const Case& secret) {
  const double noise =
      layout.task().getPolicy().getLowerPrecision() ? rounding_of(Dtype::BFLOAT16) : 0;
  std::vector<double> errors;
  for (const Tally& moved : wobble(bench, layout, secret, noise)) {
    if (moved.non_finite > 0) return {};
    errors.push_back(
        kErrorOverWobble *
        std::max(moved.relative_error(), rounding_of(layout.outputs()[errors.size()].dtype)));
  }
  with_precise_answer(bench, layout, secret, [&](const std::byte* precise) {
    const auto own = Inspector{bench.accelerator(), layout}.tally(precise, secret.region.get());
    for (unsigned i = 0; i < errors.size(); ++i)
      errors[i] = std::max(errors[i], 2 * own[i].relative_error());
  });
  return errors;
}

std::vector<double> precision_limits(Bench& bench, const Layout& layout, const Case& secret) {
  std::vector<double> limits(layout.outputs().size(), INFINITY);
  double rounding = 0;
  for (unsigned i = 0; i < layout.inputs().size(); ++i) {
    if (can_distort(layout, i))
      rounding = std::max(rounding, rounding_of(layout.inputs()[i].dtype));
  }
  const double single = rounding_of(Dtype::FLOAT32);
  if (layout.task().getPolicy().getLowerPrecision() || rounding == 0 || rounding > single)
    return limits;

  // A reference that is itself precise moves far less for far less noise.
  const double narrow = rounding < single ? single : rounding_of(Dtype::FLOAT16);
  const std::vector<Tally> coarse = wobble(bench, layout, secret, narrow);
  const std::vector<Tally> fine = wobble(bench, layout, secret, narrow / 256);
  for (unsigned i = 0; i < std::min(coarse.size(), fine.size()); ++i) {
    const Slot& output = layout.outputs()[i];
    const bool is_wide = is_floating(output.dtype) && rounding_of(output.dtype) <= rounding;
    if (is_wide && output.values >= kFewestValues &&
        fine[i].relative_error() < coarse[i].relative_error() / 40) {
      limits[i] = std::max(coarse[i].relative_error() / kErrorOverWobble, narrow / 32);
    }
  }
  return limits;
}

bool try_precise_answer(Bench& bench, const Layout& layout, const Case& secret,
                        const std::function<void(const std::byte*)>& look) {
  return bench.task().getReference().getLanguage() == Language::PYTHON && !bench.is_cramped() &&
         bench.oracle().consult(layout, secret, {.manner = Manner::PRECISE, .after = look});
}

void with_precise_answer(Bench& bench, const Layout& layout, const Case& secret,
                         const std::function<void(const std::byte*)>& look) {
  if (bench.can_widen) try_precise_answer(bench, layout, secret, look);
}

}  // namespace cultivar
