#include "app/submissions.h"

#include <algorithm>
#include <set>

#include "app/budgets.h"
#include "app/device_classes.h"
#include "app/host.h"
#include "app/snapshot.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/settings.h"
#include "sandbox/folders.h"
#include "search/warm_start.h"
#include "support/log.h"
#include "support/source/annotations.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

/// For a search to keep: their paths hold from any working folder.
std::vector<std::string> with_lasting_paths(std::vector<std::string> overrides) {
  const Record<Settings> settings = with_overrides({}, overrides);
  for (const auto& [key, list] :
       {std::pair{"skills.folders=", settings->getSkills().getFolders()},
        std::pair{"worker.include=", settings->getWorker().getInclude()},
        std::pair{"worker.readable=", settings->getWorker().getReadable()}}) {
    const std::vector<fs::path> folders = folders_in(list);
    if (!folders.empty()) overrides.push_back(key + join({folders.begin(), folders.end()}, ":"));
  }
  if (const std::string_view learned = view(settings->getSkills().getLearned()); !learned.empty())
    overrides.push_back("skills.learned=" + fs::absolute(learned).string());
  return overrides;
}

/// Each task inherits from the searches of its name. One task may inherit from the only one there.
void inherit(std::vector<Record<Submission>>& submissions, const std::string& folder) {
  if (submissions.empty()) throw InputError{"--from needs a TASK to give what it finds to"};
  const Snapshot earlier = earlier_run(folder);
  const bool one_to_one = submissions.size() == 1 && earlier.searches("").size() == 1;
  std::size_t heirs = 0;
  for (Record<Submission>& submission : submissions) {
    for (const Search& search : earlier.searches()) {
      if (!one_to_one && search.task->getName() != submission->getTask().getName()) continue;
      const unsigned own = submission->getStarts().size();
      submission = with_warm_start(submission, search);
      note("{}: {} and {} come from {}", submission->getTask().getName(),
           counted(submission->getStarts().size() - own, "kernel"),
           counted(submission->getConclusions().size(), "conclusion"), folder);
      ++heirs;
    }
  }
  if (heirs == 0)
    throw InputError{"{} holds no search of a task of that name; check --from", folder};
}

/// NKI starts are for `--device`'s Trainium classes, and say nothing of its others.
LoadedTask without_nki(const LoadedTask& loaded) {
  LoadedTask rest{.task = loaded.task, .starts = loaded.starts};
  std::erase_if(rest.starts, [](const StartingKernel& start) {
    return target_needed_by(*start.kernel) == Target::NEURON;
  });
  return rest;
}

void warn_of_misspelt_knobs(const StartingKernel& start) {
  for (const std::string_view name : misspelt_knobs_in(source_of(*start.kernel)))
    note("warning: {}: {} is not tuned; write its comment as 'knob: 1 2 4'", start.name, name);
}

/// Tells the user of a task's warnings. Throws InputError if it cannot be judged.
void vet(const LoadedTask& loaded) {
  if (!loaded.pieces.missing().empty()) throw InputError{"{}", loaded.pieces.missing()};
  for (const std::string& warning : loaded.warnings) note("warning: {}", warning);
}

/// A suite goes on without the tasks that it cannot have, which `submissions` is told of.
std::vector<LoadedTask> load_all_aloud(const std::vector<std::string>& paths,
                                       const Reading& reading, Submissions& submissions) {
  std::vector<LoadedTask> tasks;
  for (const std::string& path : paths) {
    Suite suite = load_tasks(path, reading);
    const std::size_t before = tasks.size();
    for (LoadedTask& loaded : suite.tasks) {
      if (suite.tasks.size() > 1 && !loaded.pieces.missing().empty()) {
        suite.refusals.push_back(loaded.pieces.missing());
        continue;
      }
      vet(loaded);
      std::ranges::for_each(loaded.starts, warn_of_misspelt_knobs);
      tasks.push_back(std::move(loaded));
    }
    for (const std::string& refusal : suite.refusals) note("left out: {}", refusal);
    submissions.unread += suite.refusals.size();
    for (const fs::path& file : suite.unreached) submissions.unreached.push_back(file);
    if (tasks.size() == before && suite.unreached.empty())
      throw InputError{"no task in {} can be searched", path};
  }
  if (tasks.empty() && !submissions.unreached.empty())
    throw InputError{"no task could be read within its share of --time; give more"};
  return tasks;
}

}  // namespace

LoadedTask load_aloud(const HostSetup& host, const std::string& path) {
  LoadedTask loaded = load_task(path, reading_of(host));
  vet(loaded);
  return loaded;
}

StartingKernel load_start_aloud(const std::string& path, Task::Reader task) {
  StartingKernel start = load_start(path, task);
  if (const auto rule = broken_rule(task, source_of(*start.kernel)))
    note("warning: {}: {}", path, *rule);
  warn_of_misspelt_knobs(start);
  return start;
}

Record<Submission> submission_of(const SearchRequest& request, const HostSetup& host,
                                 const LoadedTask& loaded, Target target) {
  std::vector<StartingKernel> starts = loaded.starts;
  for (const std::string& file : request.starts)
    starts.push_back(load_start_aloud(file, *loaded.task));
  std::vector<std::string> models(request.models.size());
  std::ranges::transform(request.models, models.begin(), model_name);
  const std::vector<std::string> overrides = with_lasting_paths(host.overrides);

  return Record<Submission>::build([&](Submission::Builder submission) {
    submission.setTask(*loaded.task);
    submission.setTarget(target);
    fill(submission.initModels(models.size()), models);
    fill(submission.initSettings(overrides.size()), overrides);
    submission.setLearns(request.learns);
    auto list = submission.initStarts(starts.size());
    for (unsigned i = 0; i < starts.size(); ++i) {
      list[i].setName(starts[i].name);
      list[i].setKernel(*starts[i].kernel);
    }
    // A task that is resumed from the store comes with none, and keeps those that it has there.
    if (!loaded.originals->hasProblem()) return;
    submission.setOriginals(*loaded.originals);
    std::vector<Record<File>> files;
    for (const StartingKernel& start : starts)
      files.insert(files.end(), start.originals.begin(), start.originals.end());
    fill(submission.getOriginals().initStarts(files.size()), files);
  });
}

void Submissions::send_pieces(const std::function<void(std::string_view piece)>& keep) const {
  for (const InputChunks& each : pieces) {
    for (const std::string& hash : each.hashes()) keep(each.read(hash));
  }
}

Submissions submissions_of(const SearchRequest& request, const HostSetup& host,
                           Target (*fallback)(), std::optional<Instant> deadline) {
  Submissions submissions;
  Reading reading = reading_of(host);
  reading.deadline = deadline;
  std::vector<LoadedTask> tasks = load_all_aloud(request.tasks, reading, submissions);
  if (tasks.size() > 1 && !request.starts.empty()) {
    throw InputError{
        "--start cannot tell which task it is for; put each kernel in its task's folder, as "
        "start.cpp, start.cu, start.py or start.json, or run the tasks one by one"};
  }
  if (!request.models.empty() && !request.learns)
    submissions.library = load_library(settings_of(host)->getSkills());
  std::set<std::string> names;
  for (LoadedTask& loaded : tasks) {
    if (!names.insert(str(loaded.task->getName())).second)
      throw InputError{"two tasks are named '{}'; rename one", loaded.task->getName()};
    std::optional<Target> target = request.target;
    if (!target) target = implied_target(request.device.empty() ? loaded : without_nki(loaded));
    if (!target && !request.starts.empty())
      target = target_needed_by(*load_start(request.starts[0], *loaded.task).kernel);
    if (!target) target = fallback();
    if (request.learns) loaded.starts.clear();
    submissions.list.push_back(submission_of(request, host, loaded, *target));
    submissions.pieces.push_back(std::move(loaded.pieces));
  }
  if (!request.device.empty())
    submissions.list = for_each_class(submissions.list, request.device, request.target);
  if (!request.from.empty()) inherit(submissions.list, request.from);
  share_budgets(submissions.list, request.budgets, names.size());
  return submissions;
}

}  // namespace cultivar
