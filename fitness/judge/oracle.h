#pragma once

#include <string>
#include <vector>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/layout.h"
#include "fitness/judge/runner.h"

namespace cultivar {

/// One set of secret inputs with the outputs that they should give, in the judge's own memory.
struct Case {
  Memory region;  ///< As its workload's Layout says, guard zones included.
  std::vector<Record<Scalar>> scalars;
  Handover reference;  ///< How long the reference took over it.
};

/// Makes cases, by running the task's reference in a process and an arena of its own.
/// When the reference fails, the task is at fault, so these functions throw InputError.
class Oracle {
 public:
  /// `library` is a native reference's. `bytes` is room for the largest workload.
  Oracle(Accelerator& accelerator, Task::Reader task, const RunnerSetup& setup,
         std::string_view library, std::uint64_t bytes, Seconds timeout);

  /// Fills `made`, whose region is large enough, with a case that nobody has seen.
  void make(const Layout& layout, Case& made);

  /// As `make`, and refuses a reference that a right kernel could fail against: one whose outputs
  /// are not finite, or differ when it runs again.
  void make_and_repeat(const Layout& layout, Case& made);

 private:
  void make_inputs(const Layout& layout, Case& made);
  void make_custom_inputs(const Layout& layout, Case& made);
  Handover run_reference(const Layout& layout, const Case& made);
  Handover require(Handover handover, const std::string& when) const;
  [[nodiscard]] InputError blame(const std::string& cause, std::string_view remedy) const;

  Accelerator& accelerator_;
  Task::Reader task_;
  Seconds timeout_;
  Arena arena_;
  Runner runner_;
};

}  // namespace cultivar
