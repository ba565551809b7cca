#include "app/host.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "results/reports.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/scaffold.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

std::optional<Record<Survey>> probe(const Options& options, const LoadedTask& loaded,
                                    Target target) {
  const Task::Reader task = *loaded.task;
  std::uint64_t bytes = 0;
  for (const Workload::Reader workload : task.getWorkloads()) bytes += bytes_of(task, workload);
  const Target host = traits_of(target).reference_target;
  const bool runs_there = facts_of(task.getReference().getLanguage()).target.value_or(host) == host;
  if (options.no_probe || !runs_there || !loaded.pieces.missing().empty()) return std::nullopt;
  if (bytes > traits_of(target).most_probed_bytes) {
    note("it is too large to try for weak spots here; `cultivar check` and `cultivar run` do that");
    return std::nullopt;
  }
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder survey) {
    survey.setPurpose(Purpose::SURVEY);
    survey.setSettings(settings_of(options.host)->getJudge());
  });
  try {
    return Record<Survey>{open_evaluator(options.host, {target})
                              ->evaluate(task, *job, {}, pieces_from(loaded))
                              ->getSurvey()};
  } catch (const Unavailable& error) {
    note("it was not tried for weak spots: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

ExitCode command::task(const Options& options) {
  const Suite suite = load_tasks(options.task, reading_of(options.host));
  const std::size_t count = suite.tasks.size() + suite.refusals.size();
  for (const LoadedTask& loaded : suite.tasks) {
    std::optional<Target> target = options.search.target;
    if (!target) target = implied_target(loaded);
    if (!target) target = host_target();
    if (!options.json && &loaded != suite.tasks.data()) print("\n");
    print(options, report_task(loaded, *target,
                               count == 1 ? probe(options, loaded, *target) : std::nullopt));
  }
  for (const std::string& refusal : suite.refusals) note("refused: {}", refusal);
  if (count > 1) note("read {} of {}", suite.tasks.size(), counted(count, "task"));
  return suite.tasks.empty() ? kBadInput : kDone;
}

ExitCode command::init(const Options& options) {
  const std::optional<Target> target = options.search.target;
  for (const fs::path& file : write_new_task(options.path, target ? *target : host_target())) {
    print(file.string() + "\n");
  }
  note("edit these, then try: cultivar run {} --time 1m", options.path);
  return kDone;
}

}  // namespace cultivar
