#pragma once

#include <string>
#include <vector>

#include "fitness/judge/inspection.h"
#include "fitness/judge/precision.h"
#include "fitness/judge/visit.h"

namespace cultivar {

/// One workload's part of an audit. It begins with the usual inputs, by which the rest is judged.
struct Examination {
  /// Calls the kernel on so many new cases. It fails for values that are never computed, and for
  /// lower precision against the policy.
  Examination(Bench& own_bench, Visit& own_visit, const Station& own_station, unsigned cases);

  /// Fails a kernel that differs from its own first answer.
  void repeat();

  /// Fails the visit, and says what would let such a kernel pass.
  void refuse_by_policy(const std::string& reason, std::string_view key);

  Bench& bench;
  Visit& visit;
  const Station& station;
  const Layout& layout;
  Inspector inspector;
  std::vector<double> usual_errors;  ///< For each output, the kernel's worst relative error.
  std::vector<PrecisionLimit> precision_limits;
  Microseconds quickest{INFINITY};  ///< Of those calls.

 private:
  void check_precision(unsigned output, double error, const Case& last);
};

}  // namespace cultivar
