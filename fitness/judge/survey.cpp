#include "fitness/judge/survey.h"

#include <algorithm>

#include "fitness/judge/inspection.h"
#include "fitness/judge/weakness.h"
#include "fitness/judge/wobble.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/objective.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// A slow reference is asked for fewer cases: as many as it makes in this time, and at least two.
constexpr Seconds kReferenceTimePerWorkload{0.5};
/// A call may take this many times as long as the reference's, even past the usual timeout.
constexpr double kTimeoutOverReference = 20;

/// Returns the mean of each output.
std::vector<double> preflight(Bench& bench, Station& station) {
  const Layout& layout = station.layout;
  const Inspector inspector{bench.accelerator(), layout};
  const Case& secret = bench.fresh_case(station);
  const std::byte* first = secret.region.get();
  if (const auto failure = inspector.inspect_outputs(first, first)) {
    throw blame_reference(
        bench.task(),
        fmt::format("gives values that are not finite on {}: {}", layout.label(), failure->reason),
        "no kernel can match those, so fix the reference or its inputs");
  }
  std::optional<Failure> differs;
  const auto again = bench.oracle().consult(layout, secret, {.after = [&](const std::byte* second) {
                                              differs = inspector.inspect_outputs(second, first);
                                            }});
  if (!again) throw blame_reference(bench.task(), "on " + layout.label(), bench.oracle().failure());
  if (differs) {
    throw blame_reference(
        bench.task(),
        fmt::format("does not repeat on {}: the second time, {}", layout.label(), differs->reason),
        "make its randomness an input, or widen the tolerance");
  }

  if (const auto refused =
          bench.can_check() ? bench.oracle().check(layout, secret, first) : std::nullopt) {
    throw blame_reference(bench.task(),
                          fmt::format("is refused on {}: {}", layout.label(), refused->reason),
                          "no kernel could do better, so fix the checker or the reference");
  }

  const double most_calls = bench.settings().getCalls();
  station.calls = static_cast<unsigned>(
      std::min(std::max(kReferenceTimePerWorkload / again->wall, 2.0), most_calls));
  station.timeout = std::max(Seconds{bench.settings().getCallTimeoutSeconds()},
                             kTimeoutOverReference * Seconds{again->wall});
  station.error_limits.assign(layout.outputs().size(), INFINITY);

  std::vector<double> means;
  for (const Tally& tally : inspector.tally(first, first)) {
    means.push_back(tally.expected_sum /
                    std::max(static_cast<double>(layout.outputs()[means.size()].values), 1.0));
  }
  return means;
}

/// Only SOL-ExecBench's form also serves tasks that no leaderboard will judge by the reference.
bool can_widen(Bench& bench, const Layout& layout, const Case& secret) {
  return bench.task().getBenchmark() == Benchmark::SOL_EXEC_BENCH &&
         try_precise_answer(bench, layout, secret);
}

/// As the task declares them, or else those of the reference's matrix products and convolutions.
double count_flops(Bench& bench, const Layout& layout, const Case& secret) {
  const double declared = layout.workload().getFlops();
  if (declared > 0 || bench.task().getReference().getLanguage() != Language::PYTHON)
    return declared;
  const auto counted = bench.oracle().consult(layout, secret, {.manner = Manner::COUNTING});
  if (!counted || counted->reply->getLines().size() == 0) return 0;
  return parse_number(view(counted->reply->getLines()[0])).value_or(0);
}

/// The narrowest floating-point type among the input tensors, which has the highest ceiling.
Dtype precision_of(Task::Reader task) {
  std::optional<Dtype> narrowest;
  for (const Argument::Reader input : task.getInputs()) {
    if (!input.getByValue() && is_floating(input.getDtype()))
      narrowest = std::max(narrowest, std::optional{input.getDtype()});
  }
  return narrowest.value_or(Dtype::INT8);
}

double flop_ceiling(Bench& bench) {
  return bench.accelerator().flops_per_second(precision_of(bench.task()),
                                              bench.task().getPolicy().getLowerPrecision());
}

/// NaN where the reference beats it, since the task then needs only some of its bytes or flops.
double bound_for(Bench& bench, const Station& station, Microseconds reference) {
  Accelerator& accelerator = bench.accelerator();
  const auto bytes = static_cast<double>(bytes_of(bench.task(), station.layout.workload()));
  const double moving = 1e6 * bytes / accelerator.bytes_per_second();
  const double computing = station.flops > 0 ? 1e6 * station.flops / flop_ceiling(bench) : 0;
  const double bound = std::fmax(std::fmax(moving, computing), accelerator.shortest_call().count());
  return reference.count() < bound / 2 ? NAN : std::min(bound, reference.count());
}

void profile_reference(Bench& bench, const Layout& layout, const Case& secret,
                       Profile::Builder profile) {
  profile.setWorkload(layout.index());
  if (const auto traced = bench.oracle().consult(layout, secret, {.manner = Manner::TRACED})) {
    profile.setLaunches(traced->reply->getLaunches());
  }
}

}  // namespace

Record<Survey> survey_task(Bench& bench) {
  std::vector<Station>& stations = bench.stations();
  return Record<Survey>::build([&](Survey::Builder survey) {
    survey.setBytesPerSecond(bench.accelerator().bytes_per_second());
    WeakSpots weak_spots{bench};
    auto workloads = survey.initWorkloads(stations.size());
    std::vector<double> bounds(stations.size());
    for (Station& station : stations) {
      // The constants come from another case, as a kernel's would.
      const std::vector<double> means = preflight(bench, station);
      const Case& secret = bench.fresh_case(station);
      if (&station == &stations.front()) bench.can_widen = can_widen(bench, station.layout, secret);
      const bool by_tolerance = !station.layout.workload().getTolerance().getByChecker();
      if (by_tolerance) weak_spots.try_constants(station, secret, means);
      if (by_tolerance && &station == &stations[stations.size() / 2])
        weak_spots.try_ignoring_inputs(station, secret);
      if (&station == &stations.back())
        profile_reference(bench, station.layout, secret, survey.initReference());

      station.flops = count_flops(bench, station.layout, secret);
      station.bound_us = bounds[station.layout.index()] =
          bound_for(bench, station, secret.reference_latency);
      workloads[station.layout.index()].setFlops(station.flops);
      workloads[station.layout.index()].setBoundUs(station.bound_us);
      if (station.flops > 0) survey.setFlopsPerSecond(flop_ceiling(bench));
    }
    bench.plan_pools();
    survey.setBoundUs(objective_of(bench.task(), bounds));
    const std::vector<std::string> warnings = weak_spots.warnings();
    fill(survey.initWarnings(warnings.size()), warnings);
    fill(survey.initStrides(bench.stride_sentences().size()), bench.stride_sentences());
  });
}

}  // namespace cultivar
