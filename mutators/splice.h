#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// Whether two kernels differ in nothing but the file that defines `run`.
bool can_splice(Kernel::Reader first, Kernel::Reader second);

/// The `splice` operator: a kernel that hands each workload to the part that `table` names for it,
/// and any other shape to `fallback`. Of workloads with one shape, the first decides. It has no
/// knobs. Every two of the parts must pass can_splice.
Record<Kernel> splice(Task::Reader task, const std::map<std::uint64_t, Record<Kernel>>& parts,
                      const std::vector<std::uint64_t>& table, std::uint64_t fallback);

}  // namespace cultivar
