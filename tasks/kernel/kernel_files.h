#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"

/// A kernel on disk is one file, or a folder: kernel.cpp, kernel.cu or kernel.py, any other files,
/// and perhaps a cultivar.yaml with its `flags` and `libraries`.
namespace cultivar {

/// Throws InputError.
Record<Kernel> load_kernel(const fs::path& path);

/// Whether one file is all of it.
bool is_one_file(Kernel::Reader kernel);

/// Writes what load_kernel reads back as this kernel, in place of whatever was at `path`.
/// Throws Unavailable.
void save_kernel(const fs::path& path, Kernel::Reader kernel);

/// A kernel that calls the task's Python reference.
Record<Kernel> reference_as_kernel(Task::Reader task);
/// Its name as a starting kernel.
inline constexpr const char* kReferenceStart = "the reference";

}  // namespace cultivar
