#pragma once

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
  return paragraph(
      "Make this kernel faster with one planned optimisation. First work out from the timings what "
      "limits it on the workloads that matter: bandwidth, latency, arithmetic or fixed overhead. "
      "Then choose the one change that should gain most, and carry it out completely. Any knobs "
      "have been swept, so other values for them are not a change; keep them and add any that "
      "yours needs.");
}

/// It gets the attempts that crossover and infill leave.
inline double mutate_rate(SearchSettings::Reader settings) {
  return std::max((1 - settings.getCrossoverRate()) * (1 - settings.getInfillRate()), 0.0);
}

inline constexpr ModelOperator kMutate{
    .id = Operator::MUTATE, .request = mutate_request, .rate = mutate_rate, .takes_skills = true};

}  // namespace cultivar
