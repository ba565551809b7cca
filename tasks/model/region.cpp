#include "tasks/model/region.h"

#include "tasks/kernel/language.h"

namespace cultivar {

std::optional<std::string_view> region_pattern(Task::Reader task) {
  constexpr std::string_view kStart = "\nREGION = ";
  // Under another objective, a latency is not a part of the model's time.
  if (task.getObjective() != Objective::MEAN) return std::nullopt;
  if (task.getReference().getLanguage() != Language::PYTHON) return std::nullopt;
  std::string_view source = source_of(task.getReference());
  const std::size_t start = source.rfind(kStart);
  if (start == std::string_view::npos) return std::nullopt;
  source.remove_prefix(start + kStart.size());
  return source.substr(0, source.find('\n'));
}

Target region_target(Task::Reader task) {
  return allows(task, Language::CUDA) ? Target::CUDA : Target::CPU;
}

double calls_in_model(Task::Reader task) {
  double calls = 0;
  for (const Workload::Reader workload : task.getWorkloads()) calls += workload.getWeight();
  return calls;
}

}  // namespace cultivar
