#pragma once

#include <string>
#include <vector>

#include "fitness/judge/bench.h"

namespace cultivar {

/// Plays as many rounds as the job's purpose needs, and gives each contender its measurement.
/// `libraries` holds each contender's; the reference's is empty. The first failure ends the
/// contest.
Record<Evaluation> hold_contest(Bench& bench, Task::Reader task, EvaluateJob::Reader job,
                                const std::vector<std::string>& libraries);

}  // namespace cultivar
