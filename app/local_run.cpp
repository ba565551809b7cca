#include "app/local_run.h"

#include <algorithm>
#include <map>
#include <set>

#include "app/agent_confinement.h"
#include "app/budgets.h"
#include "app/host.h"
#include "app/local_workers.h"
#include "app/snapshot.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/settings.h"
#include "search/admission.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr double kShareOfTimeForReading = 0.25;
constexpr Seconds kLeastTimeForReading{10};
constexpr Seconds kLongestWaitForGoodbyes{5};

std::optional<Instant> reading_deadline(Seconds time) {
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

void open_devices(std::vector<WorkerResources>& resources, const HostSetup& host,
                  const std::vector<Record<Submission>>& submissions) {
  for (const auto& submission : submissions) {
    if (evaluator_for(resources, submission->getTarget()) == nullptr)
      add_devices(resources, host, submission->getTarget());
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
      if (std::ranges::count(searches, other.id) > 0) continue;
      const auto is_same_task = [&](SearchId id) {
        return core.population().search(id).task_hash == other.task_hash;
      };
      if (other.is_active() && std::ranges::any_of(searches, is_same_task)) {
        note(
            "warning: {}: search {} needs the device class {}, so it is stopped, and this device "
            "has a search of its own",
            other.task->getName(), other.id, other.device_class);
      }
      core.stop(other.id, "run it again to resume");
    }
  });
  return searches;
}

std::vector<Record<Submission>> stored_submissions(const SearchRequest& request,
                                                   const HostSetup& host,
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
        submission_of(request, host, loaded, search.target).with([&](Submission::Builder again) {
          again.setLearns(search.plan->getLearns());
        }));
  }
  if (submissions.empty()) throw InputError{"there is no search to resume; name a TASK"};
  // Without new dollars, each stays in the pool that it is in.
  share_budgets(submissions, request.budgets,
                request.budgets.usd + request.budgets.usd_per_task > 0 ? submissions.size() : 1);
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

void close_run(Broker& broker, const std::vector<SearchId>& searches) {
  broker.change([&](Core& core) {
    core.close();
    for (const SearchId id : searches) {
      if (is_under_way(core.population().search(id)))
        core.stop(id, "run the same command again to resume");
    }
  });
}

/// A worker sends its last results before its goodbye.
void hear_goodbyes(Service& service, const std::vector<SearchId>& searches,
                   const std::vector<std::string>& workers) {
  const auto is_there = [&](const std::string& name) {
    const Core* core = service.broker().core();
    return core == nullptr || core->has_worker(name);
  };
  for (const Instant end = now() + kLongestWaitForGoodbyes;
       now() < end && std::ranges::any_of(workers, is_there);)
    service.step(searches);
}

}  // namespace

RunOutcome run_locally(const SearchRequest& request, const Location& location,
                       const HostSetup& host, const Serving& serving) {
  const Instant began = now();
  if (std::error_code missing;
      location.redis.empty() && fs::equivalent(request.from, location.dir, missing)) {
    throw InputError{
        "{} is this run's own folder; name a new one with --dir, or leave out --from to resume",
        request.from};
  }
  Submissions given =
      submissions_of(request, host, host_target, reading_deadline(request.budgets.time));
  std::vector<Record<Submission>> submissions = given.list;
  const bool is_new = location.redis.empty() && !PrivateRedis::holds_run(location.dir);
  if (is_new) {
    // Whatever can be refused is refused before a folder is made.
    if (submissions.empty())
      throw InputError{"{} holds no run to resume; name a TASK, or another --dir", location.dir};
    for (const auto& submission : submissions) check_submission({}, *submission);
  }
  // That one is offered by `cultivar mcp`, which joins from outside.
  std::vector<std::string> models = request.models;
  std::erase(models, kMcpModel);
  check_agents_confined(models, location, host);
  std::vector<WorkerResources> resources = workers_with_models(host, models);
  const HostSetup builder = is_new ? host : with_kept_folders(host, Snapshot{location});
  open_devices(resources, builder, submissions);

  catch_interrupts();
  auto service = std::make_unique<Service>(location, host, serving);
  Broker& broker = service->broker();
  given.send_pieces([&](std::string_view piece) { broker.keep(piece); });
  if (submissions.empty())
    submissions = stored_submissions(request, host, broker.core()->population());
  open_devices(resources, builder, submissions);
  const std::vector<SearchId> searches =
      submit_here(broker, resources, submissions, *given.library);
  if (request.models.empty()) note("no --model is named, so this search only tunes knobs");
  broker.change([&](Core& core) {
    for (const SearchId id : searches) core.spend_time(id, now() - began);
  });
  tell_spending_limit(*broker.core()->overview(), {searches.begin(), searches.end()});

  WorkerOptions worker_options = worker_options_of(host);
  worker_options.drain = {};
  worker_options.reads_canary_after_fault = resources.size() > 1 || !serving.listen.empty();
  std::vector<std::string> names;
  std::ranges::transform(resources, std::back_inserter(names), &WorkerResources::name);
  std::optional<LocalWorkers> workers{std::in_place, service->local(), std::move(resources),
                                      worker_options};
  while (!interrupted() && any_under_way(broker, searches)) {
    service->step(searches, workers->any_stuck());
    workers->check();
  }
  close_run(broker, searches);
  workers.reset();
  hear_goodbyes(*service, searches, names);
  redraw_status("");
  if (broker.core() == nullptr)
    throw Unavailable{"the store failed at the very end; mend it, then run again"};
  // A reply that came in at the last moment has set its search going again.
  close_run(broker, searches);
  return {std::move(service), searches, std::move(given)};
}

}  // namespace cultivar
