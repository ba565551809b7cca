#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <map>
#include <set>

#include "broker/admission.h"
#include "cli/commands.h"
#include "cli/service.h"
#include "cli/wiring.h"
#include "protocol/fields.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "workers/worker.h"

namespace cultivar {
namespace {

/// A worker on a thread of its own.
class LocalWorker {
 public:
  LocalWorker(const Endpoint& broker, Equipment equipment)
      : worker_{broker, std::move(equipment)}, ended_{std::async(std::launch::async, [this] {
          worker_.run([this] { return stop_.load(); });
        })} {}
  LocalWorker(const LocalWorker&) = delete;
  LocalWorker& operator=(const LocalWorker&) = delete;
  ~LocalWorker() { stop_ = true; }

  /// Throws what the worker threw, if it has died.
  void check() {
    if (ended_.wait_for(Seconds{0}) == std::future_status::ready) ended_.get();
  }

 private:
  Worker worker_;
  std::atomic<bool> stop_{false};
  std::future<void> ended_;
};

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
    submissions.push_back(submission_of(options, loaded, search.target));
  }
  if (submissions.empty()) throw InputError{"there is no search to resume; name a TASK"};
  return submissions;
}

bool any_running(const Broker& broker, const std::vector<SearchId>& searches) {
  return broker.core() == nullptr || std::ranges::any_of(searches, [&](SearchId id) {
           return broker.core()->population().search(id).standing->getState() == State::RUNNING;
         });
}

ExitCode report(const Options& options, const Search& search, const Record<Summary>& summary,
                const fs::path& file) {
  const bool failed = summary->getState() == State::FAILED;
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
  std::vector<Record<Submission>> submissions = submissions_of(options, best_target);
  if (options.redis.empty() && !PrivateRedis::holds_run(options.dir)) {
    // Whatever can be refused is refused before a folder is made.
    if (submissions.empty())
      throw InputError{"{} holds no run to resume; name a TASK, or another --dir", options.dir};
    for (const auto& submission : submissions) check_submission({}, *submission);
  }
  Equipment with_models = bare_equipment(options);
  with_models.add_models(options.models);
  std::map<Target, std::unique_ptr<Evaluator>> evaluators;
  const auto open_devices = [&] {
    for (const auto& submission : submissions) {
      auto& evaluator = evaluators[submission->getTarget()];
      if (!evaluator) evaluator = open_evaluator(options, submission->getTarget());
    }
  };
  open_devices();

  catch_interrupts();
  const TempDir sockets = TempDir::for_sockets();
  Service service{options, options.listen};
  Broker& broker = service.broker();
  const Endpoint local{broker.listen({"ipc://" + (sockets.path() / "broker").string()})};
  if (submissions.empty()) submissions = stored_submissions(options, broker.core()->population());
  open_devices();

  std::vector<SearchId> searches;
  for (const auto& submission : submissions) {
    const Device::Reader device = *evaluators.at(submission->getTarget())->device();
    searches.push_back(broker.submit(*submission.with([&](Submission::Builder here) {
      here.setDeviceClass(device.getDeviceClass());
      here.setExactClass(true);
    })));
    note("{}: searching on {}", submission->getTask().getName(), device.getName());
  }
  // Others that the folder holds would share the device, and spend outside these budgets.
  for (const Search& other : broker.core()->population().searches()) {
    if (std::ranges::count(searches, other.id) == 0)
      broker.stop(other.id, "run it again to resume");
  }
  if (options.models.empty()) note("no --model is named, so this search only tunes knobs");

  std::list<LocalWorker> workers;
  for (auto& [target, evaluator] : evaluators) {
    Equipment equipment = std::exchange(with_models, bare_equipment(options));
    equipment.evaluator = std::move(evaluator);
    workers.emplace_back(local, std::move(equipment));
  }
  while (!interrupted() && any_running(broker, searches)) {
    service.step(searches);
    for (LocalWorker& worker : workers) worker.check();
  }
  for (const SearchId id : searches) {
    if (any_running(broker, {id})) broker.stop(id, "run the same command again to resume");
  }
  workers.clear();
  // For results that the workers sent as they left.
  service.step(searches);
  redraw_status("");
  if (broker.core() == nullptr)
    throw Unavailable{"the store failed at the very end; mend it, then run again"};

  ExitCode worst = kDone;
  for (const SearchId id : searches) {
    worst = std::max(worst, report(options, broker.core()->population().search(id),
                                   broker.core()->summary(id), service.champion_file(id)));
  }
  return worst;
}

}  // namespace cultivar
