#include "fitness/judge/timing/baselines.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/checks/rounding_noise.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/step_deadline.h"
#include "fitness/judge/timing/scorecard.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr Seconds kPoll{0.01};

using TimedCall = std::function<Microseconds(const Layout&, const Case&, Manner, Round&)>;
using OracleFor = std::function<Oracle&(const Layout&)>;

/// On a GPU, one case serves a workload's calls. A CPU would learn its branches, so there each
/// timed call gets a new case, as a kernel's does. A switch of processes leaves an interpreter much
/// slower for one call, so there it also warms up within the hand-over.
Round time_each(TaskContext& context, bool needs_answers, Manner usual, const TimedCall& time) {
  const bool on_host = context.accelerator().is_host();
  const bool warms = on_host && context.task().getReference().getLanguage() == Language::PYTHON;
  Round round;
  round.samples_us.resize(context.workloads().size());
  for (WorkloadState& workload : context.workloads()) {
    if (round.failure) break;
    const auto new_case = [&] {
      return needs_answers ? &context.fresh_case(workload, false)
                           : &context.draw_case(workload, false);
    };
    const Case* secret = new_case();
    Manner manner = usual;
    warm_up_for_a_while([&] {
      if (round.failure) return;
      const Microseconds latency = time(workload.layout, *secret, manner, round);
      manner = warms && needs_warming(latency) ? Manner::WARMED : usual;
    });
    Samples& samples = round.samples_us[workload.layout.index()];
    while (samples.size() < workload.calls && !round.failure) {
      if (on_host) secret = new_case();
      const Microseconds latency = time(workload.layout, *secret, manner, round);
      samples.push_back(std::max(latency, context.accelerator().shortest_call()).count());
    }
  }
  return round;
}

/// Holds its answers to the tolerance. `wrong` gets the first that misses.
Round time_checked(TaskContext& context, const OracleFor& oracle_for, Manner usual,
                   std::optional<Failure>& wrong) {
  const auto time = [&](const Layout& layout, const Case& secret, Manner manner, Round& round) {
    Oracle& oracle = oracle_for(layout);
    const Inspector inspector{context.accelerator(), layout};
    const auto check = [&](const std::byte* region) {
      if (wrong) return;
      wrong = inspector.inspect_outputs(region, secret.region.get());
      if (!wrong || &oracle == &context.oracle() || !context.can_widen) return;
      try_precise_answer(context, layout, secret, [&](const std::byte* precise) {
        if (!inspector.inspect_outputs(region, precise)) wrong.reset();
      });
    };
    const auto trip = oracle.consult(layout, secret, {.manner = manner, .after = check});
    if (!trip) round.failure = oracle.failure();
    return trip.value_or(RoundTrip{}).reported();
  };
  return time_each(context, true, usual, time);
}

/// One whose answers are wrong keeps its times.
void measure(TaskContext& context, const OracleFor& oracle_for, Manner manner,
             Measurement::Builder measurement) {
  Scorecard card;
  std::optional<Failure> wrong;
  while (card.rounds_us.size() < kBaselineRounds && !card.failure) {
    card.add(context.task(), undisturbed(context, [&] {
               return time_checked(context, oracle_for, manner, wrong);
             }));
  }
  card.write(measurement, true);
  if (!wrong || card.failure) return;
  measurement.setVerdict(wrong->verdict);
  measurement.setReason(wrong->reason);
}

bool has_float32_products(TaskContext& context) {
  const auto is_float32 = [](const Slot& slot) { return slot.dtype == Dtype::FLOAT32; };
  const WorkloadState& largest = context.workloads().back();
  return largest.flops > 0 && std::ranges::any_of(largest.layout.inputs(), is_float32);
}

}  // namespace

Round time_reference(TaskContext& context) {
  const auto time = [&](const Layout& layout, const Case& secret, Manner manner, Round&) {
    return context.oracle().require(layout, secret, {manner}).reported();
  };
  return time_each(context, false, Manner::PLAIN, time);
}

void time_other_baselines(TaskContext& context, CompiledReference* compiled_reference,
                          Evaluation::Builder evaluation) {
  if (context.task().getReference().getLanguage() != Language::PYTHON) return;
  if (context.accelerator().gate() != nullptr && has_float32_products(context)) {
    const Stage stage{"timing the reference with TF32"};
    const std::scoped_lock alone{context.launcher().device_lock()};
    measure(
        context, [&](const Layout&) -> Oracle& { return context.oracle(); }, Manner::TF32,
        evaluation.initTf32());
  }
  if (compiled_reference == nullptr) return;
  if (!compiled_reference->is_ready()) {
    // Until all are done, one runner's autotuning would disturb another's time.
    const Stage stage{"waiting for torch.compile"};
    for (; !compiled_reference->is_ready(); begin_step()) std::this_thread::sleep_for(kPoll);
  }
  const Stage stage{"timing torch.compile"};
  Measurement::Builder compiled = evaluation.initCompiled();
  // Whatever is still to be compiled must be so before a runner times anything.
  for (const WorkloadState& workload : context.workloads()) {
    Oracle& oracle = compiled_reference->oracle_for(workload.layout);
    if (oracle.consult(workload.layout, context.draw_case(workload), {})) continue;
    compiled.setVerdict(oracle.failure().verdict);
    return compiled.setReason(oracle.failure().reason);
  }
  measure(
      context,
      [&](const Layout& layout) -> Oracle& { return compiled_reference->oracle_for(layout); },
      Manner::PLAIN, compiled);
  if (compiled.getVerdict() == Verdict::PASS) {
    const WorkloadState& largest = context.workloads().back();
    return compiled_reference->oracle_for(largest.layout)
        .profile(largest.layout, context.draw_case(largest), compiled.initProfile());
  }
  // It is no baseline, and a time would pass for one.
  compiled.setLatencyUs(NAN);
  compiled.disownRoundsUs();
  compiled.disownWorkloads();
}

}  // namespace cultivar
