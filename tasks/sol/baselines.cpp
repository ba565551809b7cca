#include "tasks/sol/baselines.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

bool is_for(const Field& entry, Task::Reader task, Workload::Reader workload) {
  if (const auto id = entry.find("uuid")) return id->name() == view(workload.getId());
  const Field axes = entry.at("axes", R"({"n": 1024})");
  return std::ranges::all_of(variable_axes(task, workload), [&](const NamedValue& axis) {
    const std::optional<Field> value = axes.find(axis.name);
    return value && value->integer() == axis.value;
  });
}

double microseconds_at(const Field& entry, const std::string& key) {
  const Field time = entry.at(key, "0.01");
  if (time.number() < 0) time.refuse("found {}; write milliseconds, zero or more", time.number());
  return 1000 * time.number();
}

double score_of(double latency, const Field& entry) {
  const double baseline = microseconds_at(entry, "baseline_latency_ms");
  const double bound = microseconds_at(entry, "sol_ms");
  if (baseline <= bound || latency <= bound) return latency <= bound ? 1 : 0;
  return (baseline - bound) / ((latency - bound) + (baseline - bound));
}

}  // namespace

SolBaselines::SolBaselines(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) add(path);
  for (const fs::directory_entry& entry : fs::directory_iterator{path, error}) {
    if (entry.path().extension() == ".json") add(entry.path());
  }
}

void SolBaselines::add(const fs::path& file) {
  const std::string text = read_task_file(file);
  const Field root = Field::parse(text, file.string());
  for (const Field& wrapped : trim(text).starts_with('[') ? root.items() : std::vector{root}) {
    const Field problem = wrapped.find("data").value_or(wrapped);
    const std::string name = problem.at("name", R"("001_softmax")").name();
    if (!problems_.emplace(name, problem).second)
      problem.refuse("'{}' has baselines already; remove one set", name);
  }
}

std::optional<double> SolBaselines::score(Task::Reader task,
                                          const std::vector<double>& latencies_us) const {
  const auto problem = problems_.find(str(task.getName()));
  if (problem == problems_.end()) return std::nullopt;
  const Field list = problem->second.at("workloads", "[]");
  const std::vector<Field> entries = list.items();
  double sum = 0;
  for (unsigned i = 0; i < latencies_us.size(); ++i) {
    const Workload::Reader workload = task.getWorkloads()[i];
    std::vector<double> scores;
    for (const Field& entry : entries) {
      if (is_for(entry, task, workload)) scores.push_back(score_of(latencies_us[i], entry));
    }
    if (scores.empty() || std::ranges::min(scores) != std::ranges::max(scores)) {
      list.refuse("{} fit {} of {}; give it one, by \"uuid\" or \"axes\"",
                  scores.empty() ? "none" : "several", describe(task, workload), task.getName());
    }
    sum += scores.front();
  }
  return sum / task.getWorkloads().size();
}

std::string sol_score_caveat(std::string_view device_class) {
  return fmt::format(
      "the leaderboard times on a B200 that is locked at 1500/3996 MHz, and {} after `nvidia-smi "
      "-lgc 1500` and `nvidia-smi -lmc 3996`",
      split(device_class, '-').front() == "b200" ? "a search does not record such a lock; search"
                                                 : "this is another device; search on a B200");
}

}  // namespace cultivar
