#pragma once

#include "tasks/export/artefact.h"
#include "tasks/kernel/wrapping.h"
#include "tasks/loaded_task.h"

/// A KernelBench task's inputs are its forward's arguments, and then the model's weights, which are
/// constants. Its glue defines `_problem()`, `_WEIGHTS` and `_IDLE`.
namespace cultivar {

void read_kernelbench_problems(const std::vector<fs::path>& files, const Reading& reading,
                               const TakeTask& take);

/// The names of forward's arguments and of the weights.
struct ModelNames {
  explicit ModelNames(Task::Reader task);

  std::vector<std::string> arguments;
  std::vector<std::string> weights;
};

Wrapping kernelbench_wrapping(Task::Reader task);
Artefact write_model_new(const Winner& winner);
Record<Verification> verify_with_kernelbench(const Winner& winner, const fs::path& main,
                                             const fs::path& checkout, const HostPython& host);

}  // namespace cultivar
