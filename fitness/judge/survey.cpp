#include "fitness/judge/survey.h"

#include <algorithm>

#include "fitness/judge/inspection.h"
#include "fitness/judge/weakness.h"
#include "fitness/judge/wobble.h"
#include "protocol/rules.h"
#include "support/text.h"
#include "tasks/objective.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// A slow reference is asked for fewer cases: as many as it makes in this time, and at least two.
constexpr Seconds kReferenceTimePerWorkload{0.5};
/// A call may take this many times as long as the reference's, even past the usual timeout.
constexpr double kTimeoutOverReference = 20;

/// Where no input is new in each case, a kernel could keep its answer, so recorded floats change.
std::vector<unsigned> inputs_to_renew(const Station& station) {
  std::vector<unsigned> recorded;
  for (unsigned i = 0; i < station.kinds.size(); ++i) {
    const Input::Reader input = station.layout.workload().getInputs()[i];
    const InputKind kind = station.kinds[i];
    if (station.layout.inputs()[i].constant || kind == InputKind::opaque ||
        kind == InputKind::constant) {
      continue;
    }
    if (!input.isStored()) return {};
    if (is_continuous(kind)) recorded.push_back(i);
  }
  return recorded;
}

struct Preflight {
  std::vector<double> means;  ///< Of each output.
  Microseconds latency;
};

Preflight preflight(Bench& bench, Station& station) {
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
  const auto compare = [&](const std::byte* second) {
    differs = inspector.inspect_outputs(second, first);
  };
  const auto again =
      bench.oracle().consult(layout, secret, {.manner = Manner::PLAIN, .after = compare});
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
    const double values = std::max(static_cast<double>(layout.outputs()[means.size()].values), 1.0);
    means.push_back(tally.expected_sum / values);
    station.typical_output =
        std::max(station.typical_output, std::sqrt(tally.expected_squares / values));
  }
  station.kinds = kinds_of_inputs(bench.accelerator(), layout, secret);
  station.recorded = inputs_to_renew(station);
  if (!station.recorded.empty() && (!bench.oracle().try_answer(layout, bench.draw_case(station)) ||
                                    inspector.inspect_outputs(first, first))) {
    station.recorded.clear();
  }
  return {means, again->reported()};
}

/// Gives the station its limits, and returns the reference's latency and a case.
std::pair<Microseconds, const Case&> survey_station(Bench& bench, Station& station,
                                                    WeakSpots& weak_spots) {
  // The constants come from another case, as a kernel's would.
  const Preflight found = preflight(bench, station);
  const Instant began = now();
  const Case& secret = bench.fresh_case(station);
  station.case_time = now() - began;
  if (!station.layout.workload().getTolerance().getByChecker())
    weak_spots.try_constants(station, secret, found.means);
  return {found.latency, secret};
}

/// Only SOL-ExecBench's form also serves tasks that no leaderboard will judge by the reference.
bool can_widen(Bench& bench) {
  const Station& smallest = bench.stations().front();
  return bench.task().getBenchmark() == Benchmark::SOL_EXEC_BENCH && is_strict(bench.settings()) &&
         try_precise_answer(bench, smallest.layout, bench.draw_case(smallest));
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
  const double moving = 1e6 * bytes / accelerator.bytes_per_second(station.layout.bytes());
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

bool try_survey(Bench& bench, Station& station) {
  try {
    WeakSpots weak_spots{bench};
    survey_station(bench, station, weak_spots);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Record<Survey> survey_task(Bench& bench) {
  std::vector<Station>& stations = bench.stations();
  return Record<Survey>::build([&](Survey::Builder survey) {
    survey.setBytesPerSecond(bench.accelerator().bytes_per_second(stations.back().layout.bytes()));
    bench.can_widen = can_widen(bench);
    WeakSpots weak_spots{bench};
    auto workloads = survey.initWorkloads(stations.size());
    std::vector<double> bounds(stations.size());
    for (Station& station : stations) {
      const auto [latency, secret] = survey_station(bench, station, weak_spots);
      const bool by_tolerance = !station.layout.workload().getTolerance().getByChecker();
      if (by_tolerance && &station == &stations[stations.size() / 2])
        weak_spots.try_ignoring_inputs(station, secret);
      if (&station == &stations.back())
        profile_reference(bench, station.layout, secret, survey.initReference());

      station.flops = count_flops(bench, station.layout, secret);
      station.bound_us = bounds[station.layout.index()] = bound_for(bench, station, latency);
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
