#include "fitness/judge/checks/tolerance_gaps.h"

#include <algorithm>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/checks/rounding_noise.h"

namespace cultivar {
namespace {

constexpr double kWidestLimit = 0.05;
/// A limit is this many times under the error of the answer that it is there to refuse.
constexpr double kGapMargin = 4;
/// Exact zeros have a rule of their own, which any tiny number gets round.
constexpr double kNearlyZero = 1e-30;
constexpr Seconds kTimeForInputs{10};

}  // namespace

void ToleranceGaps::try_constants(WorkloadState& workload, const Case& secret,
                                  const std::vector<double>& levels) {
  const Inspector inspector{context_.accelerator(), workload.layout};
  for (unsigned i = 0; i < levels.size(); ++i) {
    const Slot& output = workload.layout.outputs()[i];
    if (output.values == 0) continue;
    const Tally zeros = inspector.tally_level(i, kNearlyZero, secret.region.get());
    const Tally level = inspector.tally_level(i, levels[i], secret.region.get());
    if (!inspector.is_tolerated(i, zeros) && !inspector.is_tolerated(i, level)) continue;
    const char* answer = inspector.is_tolerated(i, zeros) ? "zeros" : "a constant";
    mend(workload, secret, i, level.relative_error(),
         fmt::format("the tolerance would pass {} for {}", answer, output.name));
  }
}

void ToleranceGaps::try_ignoring_inputs(WorkloadState& workload, const Case& secret) {
  const Layout& layout = workload.layout;
  const Inspector inspector{context_.accelerator(), layout};
  const Instant deadline = now() + kTimeForInputs;
  for (unsigned i = 0; i < layout.inputs().size() && now() < deadline; ++i) {
    const Slot& input = layout.inputs()[i];
    const Input::Reader source = layout.workload().getInputs()[i];
    const bool whole_numbers =
        source.isRandom() && source.getRandom().getKind() == Distribution::Kind::INTEGERS;
    if (input.values == 0 || !(is_continuous(workload.kinds[i]) || whole_numbers)) continue;

    const bool zeros =
        source.isRandom() && source.getRandom().getKind() == Distribution::Kind::ZEROS;
    const auto change = [&](std::byte* region) {
      if (whole_numbers) draw(context_.accelerator(), input, source.getRandom(), region);
      // With no change in it, this still reaches an output that starts as this input.
      distort(context_.accelerator(), layout, i,
              {.noise = whole_numbers ? 0.0 : 1.0, .scatter = zeros ? 1.0 : 0.0}, region);
    };
    std::vector<Tally> tallies;
    const auto compare = [&](const std::byte* region) {
      if (!inspector.inspect_outputs(region, secret.region.get(), workload.error_limits)) {
        tallies = inspector.tally(region, secret.region.get());
      }
    };
    context_.oracle().consult(layout, secret, {.before = change, .after = compare});
    if (tallies.empty()) continue;
    context_.faint_inputs.insert(i);
    const auto most = std::ranges::max_element(tallies, {}, &Tally::relative_error);
    // A model's buffers, such as running statistics in training, may play no part at all.
    if (input.constant && most->relative_error() == 0) continue;
    mend(workload, secret, most - tallies.begin(), most->relative_error(),
         fmt::format("the tolerance would pass a kernel that ignores {}", input.name));
  }
}

void ToleranceGaps::mend(WorkloadState& workload, const Case& secret, unsigned output, double error,
                         const std::string& what) {
  double limit = INFINITY;
  if (workload.layout.outputs()[output].values >= kFewestValues) {
    const std::vector<double> honest = honest_errors(context_, workload, secret);
    if (!honest.empty())
      limit = std::max(std::min(error / kGapMargin, kWidestLimit), honest[output]);
  }
  if (!(limit < error)) limit = INFINITY;
  workload.error_limits[output] = std::min(workload.error_limits[output], limit);
  Gap& gap = gaps_[what];
  gap.workloads.push_back(workload.layout.label());
  gap.limit = std::max(gap.limit, limit);
}

std::vector<std::string> ToleranceGaps::warnings() const {
  std::vector<std::string> lines;
  for (const auto& [what, gap] : gaps_) {
    const std::size_t more = gap.workloads.size() - 1;
    lines.push_back(fmt::format(
        "{} on {}{}; {}", what, gap.workloads[0], more > 0 ? fmt::format(" and {} more", more) : "",
        std::isfinite(gap.limit)
            ? fmt::format("so errors are also held to {:.2g}% of the output's scale, or less",
                          100 * gap.limit)
            : "no check can tell that from rounding, so give the task more telling inputs"));
  }
  return lines;
}

}  // namespace cultivar
