#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"

namespace cultivar {

/// A kernel of ours as it is; or, wrapped as one, a SOL-ExecBench solution.json, a KernelBench
/// ModelNew or a GPU MODE submission. Throws InputError.
Record<Kernel> load_solution(const fs::path& path, Task::Reader task);

}  // namespace cultivar
