#pragma once

#include "tasks/describer.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/wrapping.h"

/// A KernelBench task's inputs are its forward's arguments, and then the model's weights, which are
/// constants. Its glue defines `_problem()`, `_WEIGHTS` and `_IDLE`.
namespace cultivar {

LoadedTask read_kernelbench_problem(const FoundProblem& problem);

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
