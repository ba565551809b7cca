#include "tasks/objective.h"

#include <cmath>

namespace cultivar {

double objective_of(Task::Reader task, const std::vector<double>& latencies) {
  if (task.getObjective() == Objective::LAST) return latencies.back();

  const bool geometric = task.getObjective() == Objective::GEOMETRIC_MEAN;
  double sum = 0;
  double total_weight = 0;
  for (unsigned i = 0; i < task.getWorkloads().size(); ++i) {
    const double weight = task.getWorkloads()[i].getWeight();
    sum += weight * (geometric ? std::log(latencies.at(i)) : latencies.at(i));
    total_weight += weight;
  }
  return geometric ? std::exp(sum / total_weight) : sum / total_weight;
}

}  // namespace cultivar
