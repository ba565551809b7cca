#pragma once

#include <optional>
#include <vector>

#include "fitness/judge/task_context.h"
#include "fitness/judge/timing/compiled_reference.h"

namespace cultivar {

struct Entrants {
  /// For each contender. Empty for the reference.
  std::vector<std::optional<Record<Built>>> kernels;
  std::optional<Record<Built>> instrumented;  ///< The first again, for AddressSanitizer.
  CompiledReference* compiled = nullptr;
};

/// Is told what a contest has found so far.
using InterimListener = std::function<void(Evaluation::Reader)>;

/// Has the runners get ready that this job will need. Its kernels need not be built yet.
void start_runners_ahead(TaskContext& context, EvaluateJob::Reader job);

/// Does what the job's purpose and scrutiny ask, and gives each contender its measurement.
/// The first failure ends the contest.
Record<Evaluation> hold_contest(TaskContext& context, EvaluateJob::Reader job,
                                const Entrants& entrants, const InterimListener& listener);

}  // namespace cultivar
