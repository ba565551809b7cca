#include "fitness/judge/survey.h"

#include <algorithm>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/checks/rounding_noise.h"
#include "fitness/judge/checks/tolerance_gaps.h"
#include "protocol/rules.h"
#include "support/text.h"
#include "tasks/shapes/objective.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// A slow reference is asked for fewer cases: as many as it makes in this time, and at least two.
constexpr Seconds kReferenceTimePerWorkload{0.5};
/// A call may take this many times as long as the reference's, even past the usual timeout.
constexpr double kTimeoutOverReference = 20;

/// Where no input is new in each case, a kernel could keep its answer, so recorded floats change.
std::vector<unsigned> inputs_to_renew(const WorkloadState& workload) {
  std::vector<unsigned> recorded;
  for (unsigned i = 0; i < workload.kinds.size(); ++i) {
    const Input::Reader input = workload.layout.workload().getInputs()[i];
    const InputKind kind = workload.kinds[i];
    if (workload.layout.inputs()[i].constant || kind == InputKind::opaque ||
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

/// Lets a kernel give what the reference does here, as far as the benchmark's own harness would.
/// No other workload gets that, since a hard input that overflows the reference is no fair test.
void allow_non_finite(const Inspector& inspector, Layout& layout, const std::byte* answer) {
  const Benchmark benchmark = layout.task().getBenchmark();
  const bool is_model = benchmark == Benchmark::KERNELBENCH;
  if (is_model || benchmark == Benchmark::GPU_MODE) {
    if (inspector.inspect_outputs(answer, answer)) layout.allow(NonFinite::infinities);
    if (!is_model && inspector.inspect_outputs(answer, answer)) layout.allow(NonFinite::all);
  }
  if (const auto failure = inspector.inspect_outputs(answer, answer)) {
    throw blame_reference(
        layout.task(),
        fmt::format("gives values that are not finite on {}: {}", layout.label(), failure->reason),
        is_model
            ? "KernelBench's comparison fails on NaN, so fix the reference or its inputs"
            : "if they are meant, set allow_negative_inf or allow_non_finite in the workload's "
              "tolerance, or else fix the reference or its inputs");
  }
  bool has_finite = false;
  bool has_other = false;
  for (unsigned i = 0; const Tally& tally : inspector.tally(answer, answer)) {
    has_finite |= tally.exempt < layout.outputs()[i++].values;
    has_other |= tally.exempt > 0;
  }
  if (has_finite || !has_other) return;
  throw blame_reference(layout.task(), "gives only values that are not finite on " + layout.label(),
                        "a kernel could ignore its inputs, so fix the reference or its inputs");
}

Preflight preflight(TaskContext& context, WorkloadState& workload) {
  const Layout& layout = workload.layout;
  const Inspector inspector{context.accelerator(), layout};
  const Case& secret = context.fresh_case(workload);
  const std::byte* first = secret.region.get();
  allow_non_finite(inspector, workload.layout, first);
  std::optional<Failure> differs;
  const auto compare = [&](const std::byte* second) {
    differs = inspector.inspect_outputs(second, first);
  };
  const RoundTrip again =
      context.oracle().require(layout, secret, {.manner = Manner::PLAIN, .after = compare});
  if (differs) {
    throw blame_reference(
        context.task(),
        fmt::format("does not repeat on {}: the second time, {}", layout.label(), differs->reason),
        "make its randomness an input, or widen the tolerance");
  }

  if (const auto refused =
          context.can_check() ? context.oracle().check(layout, secret, first) : std::nullopt) {
    throw blame_reference(context.task(),
                          fmt::format("is refused on {}: {}", layout.label(), refused->reason),
                          "no kernel could do better, so fix the checker or the reference");
  }

  const double most_calls = context.settings().getCalls();
  workload.calls = static_cast<unsigned>(
      std::min(std::max(kReferenceTimePerWorkload / again.wall, 2.0), most_calls));
  workload.timeout = std::max(Seconds{context.settings().getCallTimeoutSeconds()},
                              kTimeoutOverReference * Seconds{again.wall});
  workload.error_limits.assign(layout.outputs().size(), INFINITY);

  std::vector<double> means;
  for (const Tally& tally : inspector.tally(first, first)) {
    const double values =
        std::max(static_cast<double>(layout.outputs()[means.size()].values - tally.exempt), 1.0);
    means.push_back(tally.expected_sum / values);
    workload.typical_output =
        std::max(workload.typical_output, std::sqrt(tally.expected_squares / values));
  }
  workload.kinds = kinds_of_inputs(context.accelerator(), layout, secret);
  workload.recorded = inputs_to_renew(workload);
  if (!workload.recorded.empty() &&
      (!context.oracle().try_answer(layout, context.draw_case(workload)) ||
       inspector.inspect_outputs(first, first))) {
    workload.recorded.clear();
  }
  return {means, again.reported()};
}

/// Gives the workload its limits, and returns the reference's latency and a case.
std::pair<Microseconds, const Case&> survey_workload(TaskContext& context, WorkloadState& workload,
                                                     ToleranceGaps& gaps) {
  // The constants come from another case, as a kernel's would.
  const Preflight found = preflight(context, workload);
  const Instant began = now();
  const Case& secret = context.fresh_case(workload);
  workload.case_time = now() - began;
  if (!workload.layout.workload().getTolerance().getByChecker())
    gaps.try_constants(workload, secret, found.means);
  return {found.latency, secret};
}

/// Only SOL-ExecBench's form also serves tasks that no leaderboard will judge by the reference.
bool can_widen(TaskContext& context) {
  const WorkloadState& smallest = context.workloads().front();
  return context.task().getBenchmark() == Benchmark::SOL_EXEC_BENCH &&
         is_strict(context.settings()) &&
         try_precise_answer(context, smallest.layout, context.draw_case(smallest));
}

/// As the task declares them, or else those of the reference's matrix products and convolutions.
double count_flops(TaskContext& context, const Layout& layout, const Case& secret) {
  const double declared = layout.workload().getFlops();
  if (declared > 0 || context.task().getReference().getLanguage() != Language::PYTHON)
    return declared;
  const auto counted = context.oracle().consult(layout, secret, {.manner = Manner::COUNTING});
  if (!counted || counted->reply->getLines().size() == 0) return 0;
  return parse_number(view(counted->reply->getLines()[0])).value_or(0);
}

/// The narrowest floating-point type among the input tensors, which has the highest ceiling.
Dtype precision_of(Task::Reader task) {
  std::optional<Dtype> narrowest;
  for (const Argument::Reader input : task.getInputs()) {
    const Dtype dtype = real_part_of(input.getDtype());
    if (input.getByValue() || !is_floating(dtype) || narrowest == Dtype::FLOAT4_E2M1) continue;
    narrowest = std::max(narrowest, std::optional{dtype});
    if (dtype == Dtype::FLOAT4_E2M1) narrowest = dtype;
  }
  return narrowest.value_or(Dtype::INT8);
}

double flop_ceiling(TaskContext& context) {
  return context.accelerator().flops_per_second(precision_of(context.task()),
                                                context.task().getPolicy().getLowerPrecision());
}

/// NaN where the reference beats it, since the task then needs only some of its bytes or flops.
double bound_for(TaskContext& context, const WorkloadState& workload, Microseconds reference) {
  Accelerator& accelerator = context.accelerator();
  const auto bytes = static_cast<double>(bytes_of(context.task(), workload.layout.workload()));
  const double moving = 1e6 * bytes / accelerator.bytes_per_second(workload.layout.bytes());
  const double computing = workload.flops > 0 ? 1e6 * workload.flops / flop_ceiling(context) : 0;
  const double bound = std::fmax(std::fmax(moving, computing), accelerator.shortest_call().count());
  return reference.count() < bound / 2 ? NAN : std::min(bound, reference.count());
}

void time_floors(TaskContext& context, Survey::Builder survey) {
  if (context.accelerator().gate() == nullptr) return;
  survey.setLaunchUs(context.oracle().time_copy(0).count());
  for (const WorkloadState& workload : context.workloads()) {
    // Tensors that overlap count for more than the arena holds.
    const std::uint64_t bytes =
        std::min(bytes_of(context.task(), workload.layout.workload()), workload.layout.bytes());
    survey.getWorkloads()[workload.layout.index()].setCopyUs(
        context.oracle().time_copy(bytes).count());
  }
}

}  // namespace

bool try_survey(TaskContext& context, WorkloadState& workload) {
  try {
    ToleranceGaps gaps{context};
    survey_workload(context, workload, gaps);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Record<Survey> survey_task(TaskContext& context) {
  std::vector<WorkloadState>& workloads = context.workloads();
  return Record<Survey>::build([&](Survey::Builder survey) {
    survey.setBytesPerSecond(
        context.accelerator().bytes_per_second(workloads.back().layout.bytes()));
    context.can_widen = can_widen(context);
    ToleranceGaps gaps{context};
    auto facts = survey.initWorkloads(workloads.size());
    std::vector<double> bounds(workloads.size());
    for (WorkloadState& workload : workloads) {
      const auto [latency, secret] = survey_workload(context, workload, gaps);
      const bool by_tolerance = !workload.layout.workload().getTolerance().getByChecker();
      if (by_tolerance && &workload == &workloads[workloads.size() / 2])
        gaps.try_ignoring_inputs(workload, secret);
      if (&workload == &workloads.back())
        context.oracle().profile(workload.layout, secret, survey.initReference());

      workload.flops = count_flops(context, workload.layout, secret);
      workload.bound_us = bounds[workload.layout.index()] = bound_for(context, workload, latency);
      facts[workload.layout.index()].setFlops(workload.flops);
      facts[workload.layout.index()].setBoundUs(workload.bound_us);
      if (workload.flops > 0) survey.setFlopsPerSecond(flop_ceiling(context));
    }
    time_floors(context, survey);
    context.plan_pools();
    survey.setBoundUs(objective_of(context.task(), bounds));
    const std::vector<std::string> warnings = gaps.warnings();
    fill(survey.initWarnings(warnings.size()), warnings);
    fill(survey.initStrides(context.stride_sentences().size()), context.stride_sentences());
  });
}

}  // namespace cultivar
