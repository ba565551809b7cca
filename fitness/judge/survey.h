#pragma once

#include "fitness/judge/task_context.h"

namespace cultivar {

/// Gets to know a new context's task by running its reference, and fills in the workloads.
/// Throws InputError for a reference that a right kernel could fail against: one that fails, gives
/// values that are not finite, or does not repeat.
Record<Survey> survey_task(TaskContext& context);

/// Only as much as checking a kernel on one workload needs. False if the reference is refused
/// there.
bool try_survey(TaskContext& context, WorkloadState& workload);

}  // namespace cultivar
