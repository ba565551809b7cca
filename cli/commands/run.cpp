#include <algorithm>
#include <map>
#include <set>

#include "app/local_workers.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/service.h"
#include "cli/wiring.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "search/admission.h"
#include "search/harvest.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr double kShareOfTimeForReading = 0.25;
constexpr Seconds kLeastTimeForReading{10};

std::optional<Instant> reading_deadline(const Options& options) {
  const Seconds time{budget_of(options, 1)->getSeconds()};
  if (time == Seconds{0}) return std::nullopt;
  return now() + std::max(kShareOfTimeForReading * time, kLeastTimeForReading);
}

/// The first of this host's devices for the target, or null if none has been opened.
const Evaluator* evaluator_for(const std::vector<WorkerResources>& resources, Target target) {
  const auto found = std::ranges::find_if(resources, [&](const WorkerResources& each) {
    return each.evaluator && each.evaluator->device()->getTarget() == target;
  });
  return found == resources.end() ? nullptr : found->evaluator.get();
}

void open_devices(std::vector<WorkerResources>& resources, const Options& options,
                  const std::vector<Record<Submission>>& submissions) {
  for (const auto& submission : submissions) {
    if (evaluator_for(resources, submission->getTarget()) == nullptr)
      add_devices(resources, options, submission->getTarget());
  }
}

/// A resumed search's skills come from where its own settings say, not this command's alone.
void gather_skills(const Population& population, Library::Reader given,
                   Submission::Builder submission) {
  const Search* search = check_submission(population, submission);
  if (submission.getModels().size() == 0 || submission.getLearns()) return;
  if (search == nullptr) return submission.setLibrary(given);
  const auto settings = with_overrides(Record<Settings>{search->plan->getSettings()},
                                       to_strings(submission.asReader().getSettings()));
  try {
    submission.setLibrary(*load_library(settings->getSkills()));
  } catch (const InputError& error) {
    throw InputError{"{}. The search keeps those that it was given; change them with --set",
                     error.what()};
  }
}

/// Sets these searches going on this host's devices, and stops any others that the folder holds,
/// which would share the devices and spend outside these budgets.
std::vector<SearchId> submit_here(Broker& broker, const std::vector<WorkerResources>& resources,
                                  const std::vector<Record<Submission>>& submissions,
                                  Library::Reader skills) {
  const auto device_of = [&](const Record<Submission>& submission) {
    return *evaluator_for(resources, submission->getTarget())->device();
  };
  const auto placed = [&](const Record<Submission>& submission) {
    return submission.with([&](Submission::Builder here) {
      here.setDeviceClass(device_of(submission).getDeviceClass());
      here.setExactClass(true);
    });
  };
  // If one is refused, none has changed.
  for (const auto& submission : submissions)
    check_submission(broker.core()->population(), *placed(submission));

  std::vector<SearchId> searches;
  std::map<std::string, std::size_t> tasks_on;  // By device.
  for (const auto& submission : submissions) {
    broker.change([&](Core& core) {
      searches.push_back(core.submit(*placed(submission).with([&](Submission::Builder here) {
        gather_skills(core.population(), skills, here);
      })));
    });
    ++tasks_on[str(device_of(submission).getName())];
  }
  for (const auto& [device, count] : tasks_on) {
    note(
        "{}: searching on {}",
        submissions.size() == 1 ? str(submissions[0]->getTask().getName()) : counted(count, "task"),
        device);
  }
  broker.change([&](Core& core) {
    for (const Search& other : core.population().searches()) {
      if (std::ranges::count(searches, other.id) == 0)
        core.stop(other.id, "run it again to resume");
    }
  });
  return searches;
}

std::vector<Record<Submission>> stored_submissions(const Options& options,
                                                   const Population& population) {
  std::vector<Record<Submission>> submissions;
  std::set<std::pair<std::string, Target>> seen;
  for (const Search& search : population.searches()) {
    if (!seen.emplace(search.task_hash, search.target).second) continue;
    LoadedTask loaded{.task = search.task};
    for (const auto& [id, family] : search.families) {
      const Variant::Reader founder = *search.members.at(id).variant;
      if (founder.getOperator() != Operator::START) continue;
      loaded.starts.push_back({str(founder.getIdea()), family.kernel});
    }
    submissions.push_back(
        submission_of(options, loaded, search.target).with([&](Submission::Builder again) {
          again.setLearns(search.plan->getLearns());
        }));
  }
  if (submissions.empty()) throw InputError{"there is no search to resume; name a TASK"};
  // Without new dollars, each stays in the pool that it is in.
  share_budgets(submissions, options,
                options.usd + options.usd_per_task > 0 ? submissions.size() : 1);
  return submissions;
}

bool is_under_way(const Search& search) {
  const State state = search.standing->getState();
  return state == State::RUNNING || state == State::PAUSED;
}

bool any_under_way(const Broker& broker, const std::vector<SearchId>& searches) {
  return broker.core() == nullptr || std::ranges::any_of(searches, [&](SearchId id) {
           return is_under_way(broker.core()->population().search(id));
         });
}

ExitCode report_learning(const Options& options, const Search& search, const fs::path& folder) {
  VariantSources variant_sources{search};
  const std::vector<Record<Skill>> admitted = harvest(search, variant_sources);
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

ExitCode report(const Options& options, const Search& search, const Record<Summary>& summary,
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

ExitCode report_all(const Options& options, Service& service, const std::vector<SearchId>& searches,
                    const Submissions& given) {
  const Core& core = *service.broker().core();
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
    worst = std::max(worst, report(options, search, core.summary(id), service));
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

}  // namespace

ExitCode command::run(const Options& options) {
  const Instant began = now();
  const Submissions given = submissions_of(options, best_target, reading_deadline(options));
  std::vector<Record<Submission>> submissions = given.list;
  if (options.redis.empty() && !PrivateRedis::holds_run(options.dir)) {
    // Whatever can be refused is refused before a folder is made.
    if (submissions.empty())
      throw InputError{"{} holds no run to resume; name a TASK, or another --dir", options.dir};
    for (const auto& submission : submissions) check_submission({}, *submission);
  }
  // That one is offered by `cultivar mcp`, which joins from outside.
  Options own = options;
  std::erase(own.models, kMcpModel);
  std::vector<WorkerResources> resources = workers_with_models(own);
  open_devices(resources, options, submissions);

  catch_interrupts();
  Service service{options, options.listen};
  Broker& broker = service.broker();
  given.send_pieces([&](std::string_view piece) { broker.keep(piece); });
  if (submissions.empty()) submissions = stored_submissions(options, broker.core()->population());
  open_devices(resources, options, submissions);
  const std::vector<SearchId> searches =
      submit_here(broker, resources, submissions, *given.library);
  if (options.models.empty()) note("no --model is named, so this search only tunes knobs");
  std::vector<Record<Summary>> summaries;
  broker.change([&](Core& core) {
    for (const SearchId id : searches) core.spend_time(id, now() - began);
    for (const Search& each : core.population().searches())
      summaries.push_back(core.summary(each.id));
  });
  tell_spending_limit(summaries, {searches.begin(), searches.end()});

  WorkerOptions worker_options = worker_options_of(options);
  worker_options.drain = {};
  worker_options.reads_canary_after_fault = resources.size() > 1 || !options.listen.empty();
  std::optional<LocalWorkers> workers{std::in_place, service.local(), std::move(resources),
                                      worker_options};
  while (!interrupted() && any_under_way(broker, searches)) {
    service.step(searches, workers->any_stuck());
    workers->check();
  }
  broker.change([&](Core& core) {
    for (const SearchId id : searches) {
      if (is_under_way(core.population().search(id)))
        core.stop(id, "run the same command again to resume");
    }
  });
  workers.reset();
  // For results that the workers sent as they left.
  service.step(searches);
  redraw_status("");
  if (broker.core() == nullptr)
    throw Unavailable{"the store failed at the very end; mend it, then run again"};

  return report_all(options, service, searches, given);
}

}  // namespace cultivar
