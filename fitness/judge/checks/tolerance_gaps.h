#pragma once

#include <map>
#include <string>
#include <vector>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// Looks for answers that are plainly wrong and that a task's tolerance would pass. Where it finds
/// one, it gives the workload a limit on that output's relative error, if one can tell the two
/// apart.
class ToleranceGaps {
 public:
  explicit ToleranceGaps(TaskContext& context) : context_{context} {}

  /// Tries zeros, and for each output the constant in `levels`.
  void try_constants(WorkloadState& workload, const Case& secret,
                     const std::vector<double>& levels);

  /// Tries the reference's own answer, with one input at a time changed beyond recognition.
  void try_ignoring_inputs(WorkloadState& workload, const Case& secret);

  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Gap {
    std::vector<std::string> workloads;
    double limit = 0;  ///< The widest.
  };

  /// `error` is the relative error of the answer that would pass.
  void mend(WorkloadState& workload, const Case& secret, unsigned output, double error,
            const std::string& what);

  TaskContext& context_;
  std::map<std::string, Gap> gaps_;
};

}  // namespace cultivar
