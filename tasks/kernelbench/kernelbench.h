#pragma once

#include "tasks/describer.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/wrapping.h"

/// A KernelBench task's inputs are its forward's arguments, and then the model's weights, which are
/// constants. Its glue defines `_problem()`, `_WEIGHTS` and `_IDLE`. Where forward takes more than
/// tensors and numbers, or gives more than one tensor, the glue also defines `_NESTING`: the names
/// of forward's parameters, and then `_inputs`, `_arguments`, `_outputs` and `_answer`.
namespace cultivar {

LoadedTask read_kernelbench_problem(const FoundProblem& problem);

/// The names of forward's arguments and of the weights.
struct ModelNames {
  explicit ModelNames(Task::Reader task);

  std::vector<std::string> arguments;
  std::vector<std::string> weights;
  bool is_nested;  ///< Whether the glue defines `_NESTING`.

  /// Python for the task's outputs, from a call of the model that has forward's arguments between
  /// `before` and `after`. The glue's names start with `module`.
  [[nodiscard]] std::string call(std::string_view before, std::string_view after,
                                 std::string_view module) const;
  /// The last arguments of the export's `ModelGuard`.
  [[nodiscard]] std::string_view nesting() const { return is_nested ? ", Nesting(*_NESTING)" : ""; }
};

Wrapping kernelbench_wrapping(Task::Reader task);
Artefact write_model_new(const Winner& winner);
Record<Verification> verify_with_kernelbench(const Winner& winner, const fs::path& main,
                                             const fs::path& checkout, const HostPython& host);

}  // namespace cultivar
