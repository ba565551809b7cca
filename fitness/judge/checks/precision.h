#pragma once

#include <vector>

#include "fitness/judge/task_context.h"

namespace cultivar {

/// The relative error in one output that shows a narrower type to have been used.
struct PrecisionLimit {
  double error = INFINITY;
  /// It is a float32 or float64 output, and the limit is well under what TF32 or float32 gives.
  /// Any other limit is a few times what rounding the inputs and the output explains.
  bool is_tight = false;
};

/// Works those limits out from how the reference's answers move when its inputs are rounded.
class PrecisionGauge {
 public:
  PrecisionGauge(TaskContext& context, const WorkloadState& workload);

  /// Takes in one more case, unless it has seen enough values.
  void add(const Case& secret);

  /// Infinite where the policy allows lower precision.
  [[nodiscard]] PrecisionLimit limit_for(unsigned output) const;

 private:
  TaskContext& context_;
  const WorkloadState& workload_;
  double rounding_ = 0;  ///< Of the narrowest floating-point input.
  double noise_ = 0;
  unsigned cases_ = 0;
  std::vector<Tally> coarse_;
  std::vector<Tally> fine_;
};

}  // namespace cultivar
