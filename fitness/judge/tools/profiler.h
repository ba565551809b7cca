#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "fitness/judge/task_context.h"
#include "fitness/judge/tools/tool_output.h"

namespace cultivar {

/// Profiles one call on the largest workload. Nsight Compute is slow, so the judge may do other
/// work between the steps. If that tool is missing or cannot run, nothing fails.
class Profiler {
 public:
  /// Traces the call's launches, and starts Nsight Compute. Unless it is `with_stalls`, the
  /// counters of another setting of this source serve instead, where that setting was as fast.
  Profiler(TaskContext& context, Built::Reader kernel, File::Reader source, bool with_stalls);

  /// Has it read them in the background, if memory is plentiful. Nothing may be timed until
  /// `read_counters` has waited for that.
  void start_reading_counters();
  void read_counters();

  /// The launches, and what limits the call: by those counters where they can be had, and
  /// otherwise by its time, which is in `latencies_us` unless that is empty. Empty if the kernel
  /// has failed.
  std::optional<Record<Profile>> finish(const std::vector<double>& latencies_us);

 private:
  void post_profiled_call();

  TaskContext& context_;
  Built::Reader kernel_;
  File::Reader source_;
  std::optional<Record<FromRunner>> traced_;
  Microseconds latency_{INFINITY};
  std::optional<Arena> arena_;
  std::unique_ptr<Runner> under_counters_;
  std::optional<Record<Profile>> counted_;  ///< Without launches.
};

}  // namespace cultivar
