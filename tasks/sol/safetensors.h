#pragma once

#include <cstdint>
#include <vector>

#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/field.h"
#include "tasks/input_chunks.h"

namespace cultivar {

/// Adds the tensor that a workload's `safetensors` input names to `pieces`, and returns its hashes.
/// A relative path is tried in `folder`, then in FLASHINFER_TRACE_DIR, each time dropping leading
/// folders until it fits; a file that is nowhere is recorded as missing. Throws InputError unless
/// the tensor is whole and has this dtype and shape.
std::vector<std::string> store_tensor(const Field& input, const fs::path& folder, Dtype dtype,
                                      std::vector<std::int64_t> dims, InputChunks& pieces);

}  // namespace cultivar
