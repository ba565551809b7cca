#pragma once

#include "protocol/fields.h"
#include "protocol/propose.capnp.h"
#include "tasks/shapes/objective.h"

namespace cultivar {

/// Whether a mutation's parent is a starting kernel so slow that its design is no guide.
inline bool needs_overhaul(Task::Reader task, ProposeJob::Reader job) {
  // A starting kernel is overhauled if it is this many times slower than the reference, or than the
  // speed of light on every workload, until so many ideas have been tried on it.
  constexpr double kFarFromReference = 2;
  constexpr double kFarFromLight = 4;
  constexpr unsigned kMostOverhauls = 4;

  if (job.getOperator() != Operator::MUTATE || job.getParents().size() == 0) return false;
  const Parent::Reader parent = job.getParents()[0];
  if (parent.getIdea().size() > 0 || parent.getAttempts() >= kMostOverhauls) return false;
  const auto timings = parent.getWorkloads();
  const auto surveyed = job.getSurvey().getWorkloads();
  bool is_far = timings.size() > 0 && timings.size() == surveyed.size();
  for (unsigned i = 0; is_far && i < timings.size(); ++i)
    is_far = timings[i].getLatencyUs() > kFarFromLight * surveyed[i].getBoundUs();
  return is_far || (job.getReferenceUs().size() == task.getWorkloads().size() &&
                    parent.getLatencyUs() >
                        kFarFromReference * objective_of(task, to_vector(job.getReferenceUs())));
}

}  // namespace cultivar
