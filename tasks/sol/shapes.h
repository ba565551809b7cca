#pragma once

#include <cstdint>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/field.h"
#include "tasks/sol/expression.h"
#include "tasks/warnings.h"

namespace cultivar {

/// The official harness hands the axes that a definition does not declare to its input generator.
/// Where the task has one, those of `given`, each workload's "axes", become settings. Elsewhere
/// they are ignored. Throws InputError.
Record<Task> with_undeclared_axes(const Record<Task>& task, const std::vector<Field>& given,
                                  Warnings& warnings);

/// The value of every axis in one workload: constants, then the workload's own, then expressions
/// in the order declared. `given` is the workload's "axes". Throws InputError.
AxisValues resolve_axes(Task::Reader task, const Field& given);

/// A tensor's dimensions in that workload. Throws InputError for one that could never be allocated.
std::vector<std::int64_t> dims_of(Argument::Reader tensor, const AxisValues& axes,
                                  const Field& given);

}  // namespace cultivar
