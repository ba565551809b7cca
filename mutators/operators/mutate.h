#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "mutators/operators/operator.h"
#include "mutators/prompt/overhaul.h"
#include "mutators/reply/markdown.h"

namespace cultivar {

inline std::string mutate_request(Task::Reader task, ProposeJob::Reader job) {
  if (needs_overhaul(task, job)) {
    return paragraph(
        "This kernel is far slower than it could be, so small steps from it would be wasted. Work "
        "out what should limit each workload on this device, and go straight to the design that "
        "can reach that limit, with every optimisation that it needs. Keep only what serves that "
        "design.");
  }
  // Replies are few, so the first on a parent takes all that it can. Later ones find out what
  // works.
  const bool is_first = job.getParents().size() == 0 || job.getParents()[0].getAttempts() == 0;
  return paragraph(fmt::format(
      "Make this kernel faster{}. First work out from the timings what limits it on the workloads "
      "that matter: bandwidth, latency, arithmetic or fixed overhead. Then {}. Any knobs have been "
      "swept, so other values for them are not a change; keep them and add any that yours needs.",
      is_first ? "" : " with one planned optimisation",
      is_first ? "make the change that should gain most, even if it lies outside the strategy "
                 "above, and with it any others that you are sure of"
               : "choose the one change that should gain most, and carry it out completely"));
}

/// It gets the attempts that crossover and infill leave.
inline double mutate_rate(SearchSettings::Reader settings) {
  return std::max((1 - settings.getCrossoverRate()) * (1 - settings.getInfillRate()), 0.0);
}

inline constexpr ModelOperator kMutate{
    .id = Operator::MUTATE, .request = mutate_request, .rate = mutate_rate, .takes_skills = true};

}  // namespace cultivar
