#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/field.h"
#include "tasks/input_chunks.h"
#include "tasks/warnings.h"

namespace cultivar {

/// A problem that is being read.
struct Definition {
  Record<Task> task;  ///< With no workloads yet.
  fs::path folder;
  bool is_sampling;  ///< Its `op_type` is "sampling", which changes how one input is drawn.
  Warnings warnings;
  InputChunks pieces;
};

/// Reads a definition, and the native reference in `folder` if it has none.
/// Throws InputError.
Definition read_definition(const fs::path& file, const fs::path& folder);

/// The format ignores keys that it does not know, which would leave a misspelling unnoticed.
void warn_of_unknown_keys(const Field& object, const std::vector<std::string>& known,
                          std::string_view place, Warnings& warnings);

}  // namespace cultivar
