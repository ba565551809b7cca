#pragma once

#include <string>
#include <vector>

#include "protocol/task.capnp.h"

namespace cultivar {

/// The sections of a prompt that say what is to be computed: arguments, workloads, reference and
/// read-only headers.
std::string task_text(Task::Reader task, Target target);

/// The positions of the workloads that a prompt's tables show: all, or an even spread of many that
/// includes the first and the last.
std::vector<unsigned> shown_workloads(Task::Reader task);

}  // namespace cultivar
