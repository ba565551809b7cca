#include "cli/wiring.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <set>

#include "app/device_classes.h"
#include "cli/config.h"
#include "cli/snapshot.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "protocol/personal_key.h"
#include "search/warm_start.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

/// Each task inherits from the searches of its name. One task may inherit from the only one there.
void inherit(std::vector<Record<Submission>>& submissions, const Options& options) {
  const std::string& folder = options.from;
  if (submissions.empty()) throw InputError{"--from needs a TASK to give what it finds to"};
  const Snapshot earlier = earlier_run(options);
  if (std::error_code missing; options.broker.empty() && options.redis.empty() &&
                               fs::equivalent(folder, options.dir, missing))
    throw InputError{
        "{} is this run's own folder; name a new one with --dir, or leave out --from to resume",
        folder};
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

/// Tells the user of a task's warnings. Throws InputError if it cannot be judged.
void vet(const LoadedTask& loaded) {
  if (!loaded.pieces.missing().empty()) throw InputError{"{}", loaded.pieces.missing()};
  for (const std::string& warning : loaded.warnings) note("warning: {}", warning);
}

/// A suite goes on without the tasks that it cannot have, which `submissions` is told of.
std::vector<LoadedTask> load_all_aloud(const Options& options, const Reading& reading,
                                       Submissions& submissions) {
  std::vector<LoadedTask> tasks;
  for (const std::string& path : options.tasks) {
    Suite suite = load_tasks(path, reading);
    const std::size_t before = tasks.size();
    for (LoadedTask& loaded : suite.tasks) {
      if (suite.tasks.size() > 1 && !loaded.pieces.missing().empty()) {
        suite.refusals.push_back(loaded.pieces.missing());
        continue;
      }
      vet(loaded);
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

std::optional<Target> target_of(const Options& options) {
  if (options.target.empty()) return std::nullopt;
  return parse_enum<Target>(options.target, "target");
}

std::optional<RedisAddress> redis_of(const Options& options) {
  if (options.redis.empty()) return std::nullopt;
  // Any user of the host can read a command line.
  const char* password = secure_getenv("CULTIVAR_REDIS_PASSWORD");
  return RedisAddress::parse(options.redis, password == nullptr ? "" : password);
}

Endpoint endpoint_of(const Options& options, const std::string& address) {
  const std::string at = address.empty() ? kDefaultBroker : address;
  return {at, options.key.empty() ? personal_key_for(at) : read_key(options.key)};
}

fs::path address_file(const fs::path& run_folder) { return run_folder / "broker.address"; }

std::optional<Endpoint> running_broker(const Options& options) {
  if (!options.broker.empty()) return endpoint_of(options, options.broker);
  if (!PrivateRedis::is_owned(options.dir)) return std::nullopt;
  return Endpoint{std::string{trim(read_text(address_file(options.dir)))}};
}

std::optional<Endpoint> broker_in_reach(const Options& options) {
  auto broker = options.redis.empty() ? running_broker(options) : std::nullopt;
  if (!broker || !options.broker.empty()) return broker;
  const std::string socket = replace_all(broker->address, "ipc://", "");
  return access(socket.c_str(), W_OK) == 0 ? broker : std::nullopt;
}

Sandbox sandbox_of(const Options& options) {
  if (options.no_sandbox) return Sandbox::none();
  return Sandbox::named(view(settings_of(options)->getWorker().getSandbox()));
}

std::unique_ptr<Evaluator> open_evaluator(const Options& options, const Seat& seat) {
  return std::make_unique<Evaluator>(seat, sandbox_of(options),
                                     Record<WorkerSettings>{settings_of(options)->getWorker()});
}

fs::path checkout_of(const Options& options) {
  if (options.harness.empty()) return {};
  if (!fs::is_directory(fs::path{options.harness} / "src"))
    throw InputError{"{} has no src/; give --harness the benchmark's checkout", options.harness};
  return fs::absolute(options.harness).lexically_normal();
}

HostPython harness_host(Evaluator& evaluator) {
  return [&evaluator](Command guest, const std::vector<fs::path>& libraries) {
    constexpr Seconds kPatience{3600};
    return evaluator.host(std::move(guest), libraries, kPatience);
  };
}

std::vector<WorkerResources> workers_with_models(const Options& options) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::vector<WorkerResources> workers(1);
  workers[0].name =
      options.name.empty() ? fmt::format("{}:{}", host.data(), getpid()) : options.name;
  const Record<Settings> settings = settings_of(options);
  workers[0].model_calls = settings->getWorker().getModelCalls();
  workers[0].add_models(options.models, {settings->getWorker(), !options.no_device});
  return workers;
}

void add_devices(std::vector<WorkerResources>& workers, const Options& options, Target target) {
  for (const Seat& seat : seats_for(target, settings_of(options)->getWorker())) {
    if (workers.back().evaluator)
      workers.push_back({.name = fmt::format("{}/{}", workers[0].name, workers.size())});
    workers.back().evaluator = open_evaluator(options, seat);
    if (target != Target::CPU) continue;
    workers.back().evaluator->announce_timing_to([models = workers[0].models](bool timing) {
      for (const auto& [name, model] : models) model->hold_still(timing);
    });
  }
}

WorkerOptions worker_options_of(const Options& options) {
  const Record<Settings> settings = settings_of(options);
  return {.drain = Seconds{settings->getWorker().getDrainSeconds()},
          .canary = Seconds{settings->getWorker().getCanarySeconds()},
          .reads_canary_after_fault = true,
          .is_verbose = options.verbose};
}

Record<Budget> budget_of(const Options& options, std::size_t searches) {
  const Seconds time = options.time.empty() ? Seconds{0} : parse_duration(options.time);
  if (!options.time.empty() && time == Seconds{0}) {
    throw InputError{"--time {} leaves no time to search; give more, like 90s", options.time};
  }
  return Record<Budget>::build([&](Budget::Builder budget) {
    budget.setSeconds(time.count());
    budget.setCandidates(options.candidates);
    budget.setUsd(options.usd_per_task + (options.usd / static_cast<double>(searches)));
  });
}

std::optional<std::string> new_pool(Budget::Reader budget, std::size_t searches) {
  if (searches > 1) return fmt::format("{:016x}", secret_number());
  return budget.getUsd() > 0 ? std::optional{""} : std::nullopt;
}

void share_budgets(std::vector<Record<Submission>>& submissions, const Options& options,
                   std::size_t tasks) {
  if (submissions.empty()) return;
  const Record<Budget> budget = budget_of(options, submissions.size());
  const std::optional<std::string> pool = new_pool(*budget, tasks);
  for (Record<Submission>& each : submissions) {
    each = each.with([&](Submission::Builder pooled) {
      pooled.setBudget(*budget);
      // Each class has a pool of its own, since one's devices cannot spend what another's leave.
      if (pool) pooled.setPool(pool->empty() ? "" : *pool + str(each->getDeviceClass()));
    });
  }
}

Reading reading_of(const Options& options) {
  return {Record<WorkerSettings>{settings_of(options)->getWorker()},
          [&options] { return sandbox_of(options); }};
}

LoadedTask load_aloud(const Options& options, const std::string& path) {
  LoadedTask loaded = load_task(path, reading_of(options));
  vet(loaded);
  return loaded;
}

StartingKernel load_start_aloud(const std::string& path, Task::Reader task) {
  StartingKernel start = load_start(path, task);
  if (const auto rule = broken_rule(task, source_of(*start.kernel)))
    note("warning: {}: {}", path, *rule);
  return start;
}

Record<Submission> submission_of(const Options& options, const LoadedTask& loaded, Target target) {
  std::vector<StartingKernel> starts = loaded.starts;
  for (const std::string& file : options.starts)
    starts.push_back(load_start_aloud(file, *loaded.task));
  std::vector<std::string> models(options.models.size());
  std::ranges::transform(options.models, models.begin(), model_name);
  const std::vector<std::string> overrides = lasting_overrides_of(options);

  return Record<Submission>::build([&](Submission::Builder submission) {
    submission.setTask(*loaded.task);
    submission.setTarget(target);
    fill(submission.initModels(models.size()), models);
    fill(submission.initSettings(overrides.size()), overrides);
    submission.setLearns(options.learns);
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

Submissions submissions_of(const Options& options, Target (*fallback)(),
                           std::optional<Instant> deadline) {
  Submissions submissions;
  Reading reading = reading_of(options);
  reading.deadline = deadline;
  std::vector<LoadedTask> tasks = load_all_aloud(options, reading, submissions);
  if (tasks.size() > 1 && !options.starts.empty()) {
    throw InputError{
        "--start cannot tell which task it is for; put each kernel in its task's folder, as "
        "start.cpp, start.cu, start.py or start.json, or run the tasks one by one"};
  }
  if (!options.models.empty() && !options.learns)
    submissions.library = load_library(settings_of(options)->getSkills());
  std::set<std::string> names;
  std::optional<Target> otherwise;
  for (LoadedTask& loaded : tasks) {
    if (!names.insert(str(loaded.task->getName())).second)
      throw InputError{"two tasks are named '{}'; rename one", loaded.task->getName()};
    std::optional<Target> target = target_of(options);
    if (!target) target = implied_target(options.device.empty() ? loaded : without_nki(loaded));
    if (!target && !options.starts.empty())
      target = target_needed_by(*load_start(options.starts[0], *loaded.task).kernel);
    if (!target) target = otherwise = otherwise ? *otherwise : fallback();
    if (options.learns) loaded.starts.clear();
    submissions.list.push_back(submission_of(options, loaded, *target));
    submissions.pieces.push_back(std::move(loaded.pieces));
  }
  if (!options.device.empty())
    submissions.list = for_each_class(submissions.list, options.device, target_of(options));
  if (!options.from.empty()) inherit(submissions.list, options);
  share_budgets(submissions.list, options, names.size());
  return submissions;
}

void tell_spending_limit(const std::vector<Record<Summary>>& all, const std::set<SearchId>& named) {
  std::set<std::string_view> pools;
  for (const Record<Summary>& search : all) {
    if (named.contains(search->getSearch()) && search->getPooled())
      pools.insert(view(search->getPool()));
  }
  double limit = 0;
  double spent = 0;
  double reserved = 0;
  for (const Record<Summary>& search : all) {
    const bool may_lend =
        pools.contains(view(search->getPool())) && search->getBudget().getUsd() > 0;
    if (!named.contains(search->getSearch()) && !may_lend) continue;
    if (search->getModels().size() == 0) continue;
    limit += search->getBudget().getUsd() > 0 ? search->getBudget().getUsd() : INFINITY;
    spent += std::fmax(search->getUsd(), 0);
    reserved += search->getReservedUsd();
  }
  if (std::isinf(limit)) {
    note("nothing limits what its models may cost; --usd does");
  } else if (limit > 0) {
    note("its models may cost at most {} in all{}{}", format_dollars(limit),
         spent > 0 ? fmt::format(", of which {} is spent", format_dollars(spent)) : "",
         reserved > 0 ? fmt::format("; {} is held for calls that have had no reply",
                                    format_dollars(reserved))
                      : "");
  }
}

SolBaselines baselines_of(const Options& options) {
  return options.baselines.empty() ? SolBaselines{} : SolBaselines{options.baselines};
}

bool wants_suite(const Options& options) {
  return options.suite || options.csv || !options.baselines.empty();
}

void print_suites(const Options& options, const std::vector<Record<SuiteReport>>& suites) {
  for (const Record<SuiteReport>& suite : suites) {
    if (!options.baselines.empty() && suite->getScored() < suite->getTasks().size()) {
      note("warning: {} lacks {} of the tasks by name, and the SOL score leaves those out",
           options.baselines, suite->getTasks().size() - suite->getScored());
    }
    if (options.csv) continue;
    if (wants_suite(options)) {
      print(options, suite);
    } else if (!options.json && task_count(*suite) > 1) {
      print("\n" + totals_text(*suite));
    }
  }
  if (options.csv) print(csv_text(suites));
}

void print(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) {
    throw Unavailable{"cannot write the result: {}; check where stdout goes", system_message()};
  }
}

}  // namespace cultivar
