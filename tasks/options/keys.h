#pragma once

#include <cstdint>

#include "protocol/task.capnp.h"
#include "tasks/options/option.h"

/// The keys of cultivar.yaml that say what shapes a task's tensors take, and how they lie in
/// memory. Each throws InputError.
namespace cultivar {

void set_ranges(const Option& option, Task::Builder task);

void set_constants(const Option& option, Task::Builder task);
void set_in_place(const Option& option, Task::Builder task);
void set_strides(const Option& option, Task::Builder task);

/// Blames `latest` if those three now contradict each other.
void check_memory_options(const Option& latest, Task::Reader task);

/// The value, in one workload, of an expression over the axes that may not be negative.
std::int64_t count_in(const Option& expression, Task::Reader task, Workload::Reader workload);

}  // namespace cultivar
