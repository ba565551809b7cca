#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// The `splice` operator: a kernel that hands each workload to the part that `table` names for it,
/// and any other shape to `fallback`. Of workloads with one shape, the first decides. It has no
/// knobs. Every two of the parts must pass can_share_a_file.
///
/// Parts that differ only in their knobs' values share one copy of their source. A native splice
/// therefore includes its own file, which may have any name, but must not be pasted into another.
/// A repository's part that cannot be grafted leaves its workloads to `fallback`.
Record<Kernel> splice(Task::Reader task, const std::map<std::uint64_t, Record<Kernel>>& parts,
                      const std::vector<std::uint64_t>& table, std::uint64_t fallback);

}  // namespace cultivar
