#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/warnings.h"

namespace cultivar {

struct Definition {
  Record<Task> task;  ///< With no workloads yet.
  fs::path folder;
  bool is_sampling;  ///< Its `op_type` is "sampling", which changes how one input is drawn.
};

/// Reads the folder's definition.json, and its native reference if that has none.
/// Throws InputError.
Definition read_definition(const fs::path& folder, Warnings& warnings);

}  // namespace cultivar
