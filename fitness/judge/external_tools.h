#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fitness/judge/task_context.h"

/// Running a kernel under other people's tools. One that is missing or cannot run fails nothing.
namespace cultivar {

/// compute-sanitizer on a GPU, and on a CPU AddressSanitizer, for which `instrumented` was built.
Findings check_memory(TaskContext& context, Built::Reader kernel,
                      const std::optional<Record<Built>>& instrumented,
                      const std::vector<const WorkloadState*>& workloads);

/// That check on a few workloads, or `everywhere`, and on a GPU a look for races.
Findings sanitize(TaskContext& context, Built::Reader kernel,
                  const std::optional<Record<Built>>& instrumented, bool everywhere);

/// One call on the largest workload: its launches, and what limits it, by Nsight Compute's
/// counters where they can be had and by its time otherwise, which is in `latencies_us` unless that
/// is empty. Empty if the kernel fails.
std::optional<Record<Profile>> profile(TaskContext& context, Built::Reader kernel,
                                       const std::vector<double>& latencies_us);

}  // namespace cultivar
