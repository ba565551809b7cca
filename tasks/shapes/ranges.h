#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

/// The shapes that a task promises besides its workloads. Each is some workload, with the axes that
/// have ranges set to any values in them.
namespace cultivar {

/// The position, among the task's axes, of the one that a range is for.
unsigned axis_of(Task::Reader task, AxisRange::Reader range);

/// "rows from 1 to 2048", or "cols from 64 to 8192, a multiple of 64"
std::string describe(AxisRange::Reader range);

/// "; its ranges are rows from 1 to 2048", or nothing if it has none.
std::string ranges_clause(Task::Reader task);

/// The axis whose value an integer scalar has in every workload, as a length passed by value does.
std::optional<unsigned> axis_followed_by(Task::Reader task, unsigned input);

/// Its axes and dimensions. A whole number that is one of these may be a size, and cannot change
/// alone.
std::set<std::int64_t> sizes_in(Workload::Reader workload);

/// `base`, with one of `values` for each of the task's ranges, and the widest of the workloads'
/// tolerances. Empty where the task has no such shape: an expression is not whole there, or a
/// recorded input would change its size.
std::optional<Record<Workload>> workload_at(Task::Reader task, Workload::Reader base,
                                            const std::vector<std::int64_t>& values);

}  // namespace cultivar
