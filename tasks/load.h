#pragma once

#include <optional>

#include "tasks/kernel/kernel_files.h"
#include "tasks/loaded_task.h"

namespace cultivar {

/// Reads a task in any known format, or a folder of them, allocating none of their tensors where
/// that can be avoided. Throws InputError, with the file, the cause and the remedy, if there is no
/// task or the only one is refused.
Suite load_tasks(const fs::path& path, const Reading& reading = {});

/// The same, where that must be one task.
LoadedTask load_task(const fs::path& path, const Reading& reading = {});

/// A kernel of ours as it is; or, wrapped as one, a SOL-ExecBench solution.json, a KernelBench
/// ModelNew or a GPU MODE submission. Throws InputError.
Record<Kernel> load_solution(const fs::path& path, Task::Reader task);

/// The same, with its name and its files as they are on disk.
StartingKernel load_start(const fs::path& path, Task::Reader task);

/// The target that the task's native reference and starting kernels are written for, if it has any.
/// Throws InputError if they disagree.
std::optional<Target> implied_target(const LoadedTask& loaded);

}  // namespace cultivar
