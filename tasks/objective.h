#pragma once

#include <vector>

#include "protocol/task.capnp.h"

namespace cultivar {

/// The one latency that ranks a kernel, from a positive latency for each of the task's workloads.
double objective_of(Task::Reader task, const std::vector<double>& latencies);

}  // namespace cultivar
