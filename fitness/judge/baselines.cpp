#include "fitness/judge/baselines.h"

#include <algorithm>

#include "fitness/judge/inspection.h"
#include "fitness/judge/scorecard.h"
#include "fitness/judge/wobble.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

using TimedCall = std::function<Microseconds(const Layout&, const Case&, Manner, Round&)>;

/// On a GPU, one case serves a workload's calls. A CPU would learn its branches, so there each
/// timed call gets a new case, as a kernel's does. A switch of processes leaves an interpreter much
/// slower for one call, so there it also warms up within the hand-over.
Round time_each(Bench& bench, bool needs_answers, Manner usual, const TimedCall& time) {
  const bool on_host = bench.accelerator().is_host();
  const bool warms = on_host && bench.task().getReference().getLanguage() == Language::PYTHON;
  Round round;
  round.samples_us.resize(bench.stations().size());
  for (Station& station : bench.stations()) {
    if (round.failure) break;
    const auto new_case = [&] {
      return needs_answers ? &bench.fresh_case(station, false) : &bench.draw_case(station, false);
    };
    const Case* secret = new_case();
    Manner manner = usual;
    warm_up_for_a_while([&] {
      if (round.failure) return;
      const Microseconds latency = time(station.layout, *secret, manner, round);
      manner = warms && needs_warming(latency) ? Manner::WARMED : usual;
    });
    Samples& samples = round.samples_us[station.layout.index()];
    while (samples.size() < station.calls && !round.failure) {
      if (on_host) secret = new_case();
      const Microseconds latency = time(station.layout, *secret, manner, round);
      samples.push_back(std::max(latency, bench.accelerator().shortest_call()).count());
    }
  }
  return round;
}

/// Holds its answers to the tolerance. `wrong` gets the first that misses.
Round time_checked(Bench& bench, Oracle& oracle, Manner usual, std::optional<Failure>& wrong) {
  const auto time = [&](const Layout& layout, const Case& secret, Manner manner, Round& round) {
    const Inspector inspector{bench.accelerator(), layout};
    const auto check = [&](const std::byte* region) {
      if (wrong) return;
      wrong = inspector.inspect_outputs(region, secret.region.get());
      if (!wrong || &oracle == &bench.oracle()) return;
      with_precise_answer(bench, layout, secret, [&](const std::byte* precise) {
        if (!inspector.inspect_outputs(region, precise)) wrong.reset();
      });
    };
    const auto handover = oracle.consult(layout, secret, {.manner = manner, .after = check});
    if (!handover) round.failure = oracle.failure();
    return handover.value_or(Handover{}).reported();
  };
  return time_each(bench, true, usual, time);
}

/// One whose answers are wrong keeps its times.
void measure(Bench& bench, Oracle& oracle, Manner manner, Measurement::Builder measurement) {
  Scorecard card;
  std::optional<Failure> wrong;
  while (card.rounds_us.size() < kBaselineRounds && !card.failure) {
    card.add(bench.task(),
             undisturbed(bench, [&] { return time_checked(bench, oracle, manner, wrong); }));
  }
  card.write(measurement, true);
  if (!wrong || card.failure) return;
  measurement.setVerdict(wrong->verdict);
  measurement.setReason(wrong->reason);
}

bool has_float32_products(Bench& bench) {
  const auto is_float32 = [](const Slot& slot) { return slot.dtype == Dtype::FLOAT32; };
  const Station& largest = bench.stations().back();
  return largest.flops > 0 && std::ranges::any_of(largest.layout.inputs(), is_float32);
}

}  // namespace

Round time_reference(Bench& bench) {
  const auto time = [&](const Layout& layout, const Case& secret, Manner manner, Round&) {
    return bench.oracle().time(layout, secret, manner).reported();
  };
  return time_each(bench, false, Manner::PLAIN, time);
}

void time_other_baselines(Bench& bench, Evaluation::Builder evaluation) {
  if (bench.task().getReference().getLanguage() != Language::PYTHON) return;
  const bool on_gpu = bench.accelerator().describe()->getTarget() == Target::CUDA;
  if (on_gpu && has_float32_products(bench))
    measure(bench, bench.oracle(), Manner::TF32, evaluation.initTf32());

  std::string mode = str(bench.settings().getTorchCompile());
  // On a CPU it takes longer to compile than most searches take.
  if (mode == "auto") mode = on_gpu ? "max-autotune-no-cudagraphs" : "off";
  if (mode == "off") return;
  Measurement::Builder compiled = evaluation.initCompiled();
  measure(bench, bench.compiled_oracle(mode), Manner::PLAIN, compiled);
  bench.dismiss_compiled_oracle();
  if (compiled.getVerdict() == Verdict::PASS) return;
  // It is no baseline, and a time would pass for one.
  compiled.setLatencyUs(NAN);
  compiled.disownRoundsUs();
  compiled.disownWorkloads();
}

}  // namespace cultivar
