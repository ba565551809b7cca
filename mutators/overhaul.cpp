#include "mutators/overhaul.h"

#include "protocol/fields.h"
#include "tasks/objective.h"

namespace cultivar {
namespace {

/// A parent this many times slower than the reference is overhauled, and so is a starting kernel
/// this far from the speed of light on every workload.
constexpr double kFarFromReference = 2;
constexpr double kFarFromLight = 4;

}  // namespace

bool needs_overhaul(Task::Reader task, ProposeJob::Reader job) {
  if (job.getOperator() != Operator::MUTATE || job.getParents().size() == 0) return false;
  const Parent::Reader parent = job.getParents()[0];
  const auto timings = parent.getWorkloads();
  const auto surveyed = job.getSurvey().getWorkloads();
  bool is_far =
      parent.getIdea().size() == 0 && timings.size() > 0 && timings.size() == surveyed.size();
  for (unsigned i = 0; is_far && i < timings.size(); ++i)
    is_far = timings[i].getLatencyUs() > kFarFromLight * surveyed[i].getBoundUs();
  return is_far || (job.getReferenceUs().size() == task.getWorkloads().size() &&
                    parent.getLatencyUs() >
                        kFarFromReference * objective_of(task, to_vector(job.getReferenceUs())));
}

}  // namespace cultivar
