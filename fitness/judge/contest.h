#pragma once

#include <optional>
#include <vector>

#include "fitness/judge/task_context.h"

namespace cultivar {

struct Entrants {
  /// For each contender. Empty for the reference.
  std::vector<std::optional<Record<Built>>> kernels;
  std::optional<Record<Built>> instrumented;  ///< The first again, for AddressSanitizer.
};

/// Does what the job's purpose and scrutiny ask, and gives each contender its measurement.
/// The first failure ends the contest.
Record<Evaluation> hold_contest(TaskContext& context, EvaluateJob::Reader job,
                                const Entrants& entrants);

}  // namespace cultivar
