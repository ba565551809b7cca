#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fitness/judge/task_context.h"
#include "fitness/judge/timing/clock_check.h"
#include "support/statistics.h"

namespace cultivar {

/// How many rounds a measurement has, where no duel decides that.
constexpr std::size_t kBaselineRounds = 5;

/// One pass over the workloads.
struct Round : Findings {
  std::vector<Samples> samples_us;  ///< For each workload. Empty for one that was left out.
  bool too_good = false;            ///< Some time is under its bound, and so calls for an audit.
  bool outdid_reference = false;
  std::string disturbance;  ///< What the judge's own clock showed of one.
  unsigned cleared = 0;     ///< Workloads on which every call was right.
};

/// Python and PyTorch take some calls to settle, and to come back into a core's caches.
void warm_up_for_a_while(const std::function<void()>& call);
/// Whether the judge's work between such calls slows an interpreter by enough to matter.
bool needs_warming(Microseconds call);

/// A round in a fresh runner, on cases from the pool. Its times are held to the judge's own clock.
/// On a GPU that needs `readings`, which hold what the clock showed in the kernel's earlier rounds.
Round time_kernel(TaskContext& context, Built::Reader kernel, GateReadings* readings);
/// The same, but a workload on which the kernel is far slower than the champion gets one timed
/// call, and a trial may be sampled. On a GPU, a screen that no audit follows has the runner's word
/// for its times, and a trial shares a runner with its family's others.
Round screen_kernel(TaskContext& context, Built::Reader kernel, EvaluateJob::Reader job);

/// Plays the round again if the device turns out to have been disturbed. If that does not stop,
/// the round stands, with a note.
Round undisturbed(TaskContext& context, const std::function<Round()>& play);

/// How a benchmark's own harness would fail the kernel: by the tolerance alone, with the outputs
/// zeroed before each call.
std::optional<Failure> benchmark_failure(TaskContext& context, Built::Reader kernel);

}  // namespace cultivar
