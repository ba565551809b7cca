#pragma once

#include <string>
#include <vector>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/checks/precision.h"
#include "fitness/judge/kernel_session.h"

namespace cultivar {

/// One workload's part of an audit. It begins with the usual inputs, by which the rest is judged.
struct Examination {
  /// Calls the kernel on so many new cases. It fails for values that are never computed, and for
  /// lower precision against the policy.
  Examination(TaskContext& own_context, KernelSession& own_session,
              const WorkloadState& own_workload, unsigned cases);

  /// Fails a kernel that differs from its own first answer.
  void repeat();

  /// Fails the session, and says what would let such a kernel pass.
  void refuse_by_policy(const std::string& reason, std::string_view key);

  TaskContext& context;
  KernelSession& session;
  const WorkloadState& workload;
  const Layout& layout;
  Inspector inspector;
  std::vector<double> usual_errors;  ///< For each output, the kernel's worst relative error.
  std::vector<PrecisionLimit> precision_limits;
  Microseconds quickest{INFINITY};  ///< Of those calls.

 private:
  void check_precision(unsigned output, double error, const Case& last);
};

}  // namespace cultivar
