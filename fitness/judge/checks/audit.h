#pragma once

#include "fitness/judge/task_context.h"

namespace cultivar {

/// Looks for what the tolerance lets through: values that are never right, races, lower precision
/// and libraries against the task's policy, and shortcuts that hold only for its usual inputs or
/// stream. Unless it must look `everywhere`, it may leave out some of many slow workloads.
Findings audit(TaskContext& context, Built::Reader kernel, bool everywhere);

/// The smallest workload, a middling one and the largest, leaving out any over `most_bytes` that
/// is not the smallest.
std::vector<const WorkloadState*> spread_of_workloads(TaskContext& context,
                                                      std::uint64_t most_bytes);

}  // namespace cultivar
