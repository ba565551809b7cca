#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/warnings.h"

namespace cultivar {

/// Reads a SOL-ExecBench problem: the folder's definition.json and workload.jsonl.
/// Throws InputError.
Record<Task> read_sol_problem(const fs::path& folder, Warnings& warnings);

}  // namespace cultivar
