#include "cli/commands.h"
#include "cli/config.h"
#include "cli/wiring.h"
#include "results/reports.h"
#include "support/log.h"
#include "tasks/language.h"
#include "tasks/scaffold.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// Past this, looking at a task would no longer be quick.
constexpr std::uint64_t kMostProbedBytes = std::uint64_t{2} << 30;

std::optional<Record<Survey>> probe(const Options& options, Task::Reader task, Target target) {
  std::uint64_t bytes = 0;
  for (const Workload::Reader workload : task.getWorkloads()) bytes += bytes_of(task, workload);
  if (options.no_probe) return std::nullopt;
  if (bytes > (target == Target::CPU ? kMostProbedBytes / 16 : kMostProbedBytes)) {
    note("it is too large to try for weak spots here; `cultivar check` and `cultivar run` do that");
    return std::nullopt;
  }
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder survey) {
    survey.setPurpose(Purpose::SURVEY);
    survey.setSettings(settings_of(options)->getJudge());
  });
  try {
    return Record<Survey>{open_evaluator(options, {target})->evaluate(task, *job)->getSurvey()};
  } catch (const Unavailable& error) {
    note("it was not tried for weak spots: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

ExitCode command::task(const Options& options) {
  const LoadedTask loaded = load_task(options.task);
  std::optional<Target> named = target_of(options);
  if (!named) named = implied_target(loaded);
  const Target target = named ? *named : best_target();
  const bool runs_there =
      facts_of(loaded.task->getReference().getLanguage()).target.value_or(target) == target;
  print(options, report_task(loaded, target,
                             runs_there ? probe(options, *loaded.task, target) : std::nullopt));
  return kDone;
}

ExitCode command::init(const Options& options) {
  const std::optional<Target> target = target_of(options);
  for (const fs::path& file : write_new_task(options.path, target ? *target : best_target())) {
    print(file.string() + "\n");
  }
  note("edit these, then try: cultivar run {} --time 1m", options.path);
  return kDone;
}

}  // namespace cultivar
