#include "tasks/shapes/objective.h"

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

bool is_ranked(Task::Reader task, unsigned workload) {
  if (task.getObjective() == Objective::LAST) return workload + 1 == task.getWorkloads().size();
  return task.getWorkloads()[workload].getWeight() > 0;
}

std::vector<unsigned> ranked_workloads(Task::Reader task) {
  std::vector<unsigned> ranked;
  for (unsigned i = 0; i < task.getWorkloads().size(); ++i) {
    if (is_ranked(task, i)) ranked.push_back(i);
  }
  return ranked;
}

}  // namespace cultivar
