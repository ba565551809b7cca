#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"
#include "population/store/redis.h"
#include "protocol/json.h"
#include "protocol/socket.h"
#include "protocol/wire.capnp.h"
#include "results/evidence.h"
#include "results/plain_text.h"
#include "results/suite.h"
#include "tasks/load.h"
#include "workers/worker.h"

/// From flags to the parts that they name.
namespace cultivar {

std::optional<Target> target_of(const Options& options);
std::optional<RedisAddress> redis_of(const Options& options);
/// `address` with the key, if one was given.
Endpoint endpoint_of(const Options& options, const std::string& address);
/// Where a broker leaves the address at which its own user can reach it.
fs::path address_file(const fs::path& run_folder);
/// The one that --broker names, or else the one at work on --dir, if there is one.
std::optional<Endpoint> running_broker(const Options& options);
/// The same, unless --redis is named, or the folder's broker is another user's or on another host.
std::optional<Endpoint> broker_in_reach(const Options& options);

Sandbox sandbox_of(const Options& options);
std::unique_ptr<Evaluator> open_evaluator(const Options& options, const Seat& seat);

/// The checkout that --harness names, or else nothing.
fs::path checkout_of(const Options& options);
/// Runs a benchmark's harness on that evaluator's device.
HostPython harness_host(Evaluator& evaluator);

/// One worker's resources, with the models that the flags name and no device yet.
std::vector<WorkerResources> workers_with_models(const Options& options);
/// Gives each of the target's devices to a worker of its own. The first has the models.
void add_devices(std::vector<WorkerResources>& workers, const Options& options, Target target);

WorkerOptions worker_options_of(const Options& options);

/// For each of so many searches.
Record<Budget> budget_of(const Options& options, std::size_t searches);
/// The pool that a command makes of its searches, which no earlier one can join. A lone search
/// that is given dollars leaves its pool for none, and otherwise stays.
std::optional<std::string> new_pool(Budget::Reader budget, std::size_t searches);
/// Gives each its part of the flags' budgets, and its pool.
void share_budgets(std::vector<Record<Submission>>& submissions, const Options& options,
                   std::size_t tasks);
/// Of the `named` searches, with what others in their pools may leave them.
void tell_spending_limit(const std::vector<Record<Summary>>& all, const std::set<SearchId>& named);

/// A running broker is given new budgets one search at a time. In this order, a pool that is not
/// yet whole never has more dollars left than the whole one will.
template <typename T, typename Spent>
void put_most_spent_first(std::vector<T>& searches, Spent spent) {
  std::ranges::stable_sort(searches, std::greater{},
                           [&](const T& each) { return std::fmax(spent(each), 0); });
}

Reading reading_of(const Options& options);

/// Loads a task that is to be judged, and tells the user of its warnings.
LoadedTask load_aloud(const Options& options, const std::string& path);
/// Loads a kernel or a solution, and warns if its leaderboard would refuse it.
StartingKernel load_start_aloud(const std::string& path, Task::Reader task);

/// A submission of the task with the models and settings that the flags give.
Record<Submission> submission_of(const Options& options, const LoadedTask& loaded, Target target);

struct Submissions {
  std::vector<Record<Submission>> list;
  std::vector<InputChunks> pieces;
  Record<Library> library;  ///< It joins each only as that is sent, since it may be large.
  unsigned unread = 0;      ///< Tasks in the folders that were left out.
  std::vector<std::string> unreached;  ///< The files of those that there was no time to read.

  /// Gives a broker the tasks' stored inputs, which it must have first.
  void send_pieces(const std::function<void(std::string_view piece)>& keep) const;
};

/// One for each task that TASK names. `fallback` gives the target where neither the flags nor the
/// task's files do. Problems whose Python has not been run by `deadline` are left out.
Submissions submissions_of(const Options& options, Target (*fallback)(),
                           std::optional<Instant> deadline = {});

SolBaselines baselines_of(const Options& options);
/// Whether the flags ask for the table of tasks, in place of a command's usual lines.
bool wants_suite(const Options& options);
/// That table, or else, after those lines as text, the totals of any suite of several tasks.
void print_suites(const Options& options, const std::vector<Record<SuiteReport>>& suites);

/// Writes to stdout. A reader that has gone, as `head` does, is no error.
void print(std::string_view text);

template <typename T>
void print(const Options& options, const Record<T>& report) {
  print(options.json ? to_json(report) + "\n" : plain_text(*report));
}

/// As a line of JSON each, or as one table.
template <typename T>
void print(const Options& options, const std::vector<Record<T>>& reports) {
  if (!options.json) return print(plain_text(reports));
  for (const Record<T>& report : reports) print(to_json(report) + "\n");
}

}  // namespace cultivar
