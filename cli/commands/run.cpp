#include <algorithm>

#include "app/local_run.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "search/harvest.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

ExitCode report_learning(const Options& options, const Search& search, const fs::path& folder) {
  const std::vector<Record<Skill>> admitted = harvest(search);
  const std::vector<Step> steps = learning_progress(search).steps;
  note("{}: {}; {}", search.task->getName(), name_of(search.standing->getState()),
       search.standing->getReason());
  note("{} taken out, {} put back and written down, {} reproduced on a fresh kernel",
       counted(steps.size(), "optimisation"),
       std::ranges::count_if(steps, [](const Step& step) { return step.rederival != nullptr; }),
       admitted.size());
  if (!admitted.empty()) {
    note("they are kept in {0}; a search uses them with --set skills.folders={0}", folder.string());
    print(options, admitted);
  }
  return search.standing->getState() == State::FINISHED && search.best_start() == nullptr
             ? kKernelFailed
             : kDone;
}

ExitCode report_search(const Options& options, const Search& search, const Record<Summary>& summary,
                       Service& service) {
  const bool failed = summary->getState() == State::FAILED;
  if (search.plan->getLearns() && !failed)
    return report_learning(options, search, service.skills_folder(search.id));
  const fs::path file = service.champion_file(search.id);
  if (options.json) {
    print(options, summary);
  } else if (!failed || summary->getEvaluated() > 0) {
    // A failure's reason goes to stderr, once.
    print(options,
          failed ? summary.with([](Summary::Builder shown) { shown.setReason(""); }) : summary);
    if (!file.empty()) print(fmt::format("  source    {}\n", file.string()));
  }
  if (failed) {
    note("cultivar: {}", summary->getReason());
    return search.standing->getBadInput() ? kBadInput : kMachineryFailed;
  }
  return summary->getState() == State::FINISHED && !summary->hasChampion() ? kKernelFailed : kDone;
}

}  // namespace

ExitCode command::run(const Options& options) {
  const auto [service, searches, given] =
      run_locally(options.search, options.location, options.host, options.serving);
  const Core& core = *service->broker().core();
  ExitCode worst = given.unread > 0 ? kBadInput : kDone;
  std::vector<const Search*> reported;
  std::vector<std::string> unreached;
  for (const SearchId id : searches) {
    const Search& search = core.population().search(id);
    if (search.is_removed) continue;
    if (searches.size() > 1 && search.seats.empty() &&
        search.standing->getState() == State::STOPPED) {
      unreached.push_back(str(search.task->getName()));
      if (options.json) print(options, core.summary(id));
      continue;
    }
    worst = std::max(worst, report_search(options, search, core.summary(id), *service));
    reported.push_back(&search);
  }
  unreached.insert(unreached.end(), given.unreached.begin(), given.unreached.end());
  if (!unreached.empty()) {
    note("{} {} never reached; run again, with more --time if that ran out: {}",
         counted(unreached.size(), "task"), unreached.size() == 1 ? "was" : "were",
         join(unreached, ", "));
  }
  print_suites(options, report_suites(reported, {}, {}, given.unread));
  return worst;
}

}  // namespace cultivar
