#pragma once

#include <cstdint>
#include <vector>

#include "protocol/task.capnp.h"
#include "tasks/field.h"
#include "tasks/sol/expression.h"

namespace cultivar {

/// The value of every axis in one workload: constants, then the workload's own, then expressions
/// in the order declared. `given` is the workload's "axes". Throws InputError.
AxisValues resolve_axes(Task::Reader task, const Field& given);

/// A tensor's dimensions in that workload. Throws InputError for one that could never be allocated.
std::vector<std::int64_t> dims_of(Argument::Reader tensor, const AxisValues& axes,
                                  const Field& given);

}  // namespace cultivar
