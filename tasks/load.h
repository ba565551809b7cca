#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/kernel_files.h"

namespace cultivar {

struct StartingKernel {
  std::string name;  ///< Its file's name.
  Record<Kernel> kernel;
};

struct LoadedTask {
  Record<Task> task;
  std::vector<StartingKernel> starts;  ///< By name.
  std::vector<std::string> warnings;
};

/// Reads a task in any known format, running none of its code and allocating none of its tensors.
/// Throws InputError with the file, the cause and the remedy.
LoadedTask load_task(const fs::path& path);

/// The target that the task's native reference and starting kernels are written for, if it has any.
/// Throws InputError if they disagree.
std::optional<Target> implied_target(const LoadedTask& loaded);

}  // namespace cultivar
