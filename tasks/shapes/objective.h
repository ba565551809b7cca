#pragma once

#include <vector>

#include "protocol/task.capnp.h"

namespace cultivar {

/// The one latency that ranks a kernel, from a positive latency for each of the task's workloads.
double objective_of(Task::Reader task, const std::vector<double>& latencies);

/// Whether a workload's latency counts towards that. Any other is only checked.
bool is_ranked(Task::Reader task, unsigned workload);
/// The positions of those that do.
std::vector<unsigned> ranked_workloads(Task::Reader task);

}  // namespace cultivar
