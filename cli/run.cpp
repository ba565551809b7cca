#include <algorithm>
#include <set>

#include "broker/admission.h"
#include "broker/harvest.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/local_workers.h"
#include "cli/service.h"
#include "cli/wiring.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// The first of this host's devices for the target, or null if none has been opened.
const Evaluator* evaluator_for(const std::vector<Equipment>& equipment, Target target) {
  const auto found = std::ranges::find_if(equipment, [&](const Equipment& each) {
    return each.evaluator && each.evaluator->device()->getTarget() == target;
  });
  return found == equipment.end() ? nullptr : found->evaluator.get();
}

void open_devices(std::vector<Equipment>& equipment, const Options& options,
                  const std::vector<Record<Submission>>& submissions) {
  for (const auto& submission : submissions) {
    if (evaluator_for(equipment, submission->getTarget()) == nullptr)
      equip_with_devices(equipment, options, submission->getTarget());
  }
}

/// A resumed search's skills come from where its own settings say, not this command's alone.
void gather_skills(const Population& population, Submission::Builder submission) {
  const Search* search = check_submission(population, submission);
  if (search == nullptr || !submission.hasLibrary()) return;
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
std::vector<SearchId> submit_here(Broker& broker, const std::vector<Equipment>& equipment,
                                  const std::vector<Record<Submission>>& submissions) {
  std::vector<SearchId> searches;
  for (const auto& submission : submissions) {
    const Device::Reader device = *evaluator_for(equipment, submission->getTarget())->device();
    broker.change([&](Core& core) {
      searches.push_back(core.submit(*submission.with([&](Submission::Builder here) {
        here.setDeviceClass(device.getDeviceClass());
        here.setExactClass(true);
        gather_skills(core.population(), here);
      })));
    });
    note("{}: searching on {}", submission->getTask().getName(), device.getName());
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
          again.setPool(search.plan->getPool());
          again.setLearns(search.plan->getLearns());
        }));
  }
  if (submissions.empty()) throw InputError{"there is no search to resume; name a TASK"};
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

ExitCode report_learning(const Options& options, const Search& search) {
  Genomes genomes{search};
  const std::vector<Record<Skill>> admitted = harvest(search, genomes);
  const std::vector<Step> steps = syllabus_of(search).steps;
  note("{}: {}; {}", search.task->getName(), name_of(search.standing->getState()),
       search.standing->getReason());
  note("{} taken out, {} put back and written down, {} reproduced on a fresh kernel",
       counted(steps.size(), "optimisation"),
       std::ranges::count_if(steps, [](const Step& step) { return step.rederival != nullptr; }),
       admitted.size());
  if (!admitted.empty()) {
    note("they are kept in {}", learned_folder(settings_of(options)->getSkills()).string());
    print(options, admitted);
  }
  return search.standing->getState() == State::FINISHED && search.best_start() == nullptr
             ? kKernelFailed
             : kDone;
}

ExitCode report(const Options& options, const Search& search, const Record<Summary>& summary,
                const fs::path& file) {
  const bool failed = summary->getState() == State::FAILED;
  if (search.plan->getLearns() && !failed) return report_learning(options, search);
  if (options.json) {
    print(options, summary);
  } else if (!failed || summary->getEvaluated() > 0) {
    // A failure's reason goes to stderr, once.
    print(options,
          failed ? summary.with([](Summary::Builder shown) { shown.setReason(""); }) : summary);
    if (summary->hasChampion()) print(fmt::format("  source    {}\n", file.string()));
  }
  if (failed) {
    note("cultivar: {}", summary->getReason());
    return search.standing->getBadInput() ? kBadInput : kMachineryFailed;
  }
  return summary->getState() == State::FINISHED && !summary->hasChampion() ? kKernelFailed : kDone;
}

}  // namespace

ExitCode command::run(const Options& options) {
  const Submissions given = submissions_of(options, best_target);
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
  std::vector<Equipment> equipment = equip_with_models(own);
  open_devices(equipment, options, submissions);

  catch_interrupts();
  Service service{options, options.listen};
  Broker& broker = service.broker();
  given.send_pieces([&](std::string_view piece) { broker.keep(piece); });
  if (submissions.empty()) submissions = stored_submissions(options, broker.core()->population());
  open_devices(equipment, options, submissions);
  const std::vector<SearchId> searches = submit_here(broker, equipment, submissions);
  if (options.models.empty()) note("no --model is named, so this search only tunes knobs");

  Conduct conduct = conduct_of(options);
  conduct.drain = {};
  conduct.reads_canary_after_fault = equipment.size() > 1 || !options.listen.empty();
  std::optional<LocalWorkers> workers{std::in_place, service.local(), std::move(equipment),
                                      conduct};
  while (!interrupted() && any_under_way(broker, searches)) {
    service.step(searches);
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

  ExitCode worst = kDone;
  std::vector<const Search*> reported;
  for (const SearchId id : searches) {
    worst = std::max(worst, report(options, broker.core()->population().search(id),
                                   broker.core()->summary(id), service.champion_file(id)));
    reported.push_back(&broker.core()->population().search(id));
  }
  print_suites(options, report_suites(reported, {}, {}, given.unread));
  return std::max(worst, given.unread > 0 ? kBadInput : kDone);
}

}  // namespace cultivar
