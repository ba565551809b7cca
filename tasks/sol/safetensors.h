#pragma once

#include <cstdint>
#include <vector>

#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/field.h"

namespace cultivar {

struct StoredTensor {
  fs::path file;  ///< Absolute.
  std::uint64_t offset;
};

/// Finds the bytes that a workload's `safetensors` input names, reading only the file's header.
/// A relative path is tried in `folder`, then in FLASHINFER_TRACE_DIR, each time dropping leading
/// folders until it fits. Throws InputError unless the tensor is whole and has this dtype and
/// shape.
StoredTensor locate_tensor(const Field& input, const fs::path& folder, Dtype dtype,
                           std::vector<std::int64_t> dims);

}  // namespace cultivar
