#include <algorithm>

#include "app/location.h"
#include "app/snapshot.h"
#include "broker/client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "protocol/fields.h"
#include "results/reports.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

template <typename Report>
void print_list(const Options& options, const Search& search,
                const std::vector<Record<Report>>& reports) {
  if (!options.json)
    print(printable(fmt::format("{} on {}\n", search.task->getName(), search.device_class)));
  print(options, reports);
}

ExitCode show_attempt(const Options& options, const Snapshot& snapshot) {
  const Search& search = snapshot.search(options.task);
  const std::uint64_t number = number_in(options.variant);
  if (number < 1 || number > search.attempt_order.size())
    throw InputError{"there is no attempt '{}'; `cultivar attempts` lists them", options.variant};
  print(options, report_attempt(search, search.attempts.at(search.attempt_order[number - 1]),
                                &snapshot.archive()));
  return kDone;
}

ExitCode list_workers(const Options& options) {
  const auto broker = running_broker(options.location);
  if (!broker) throw InputError{"only a running broker knows its workers; name one with --broker"};
  const Record<Overview> overview = BrokerClient{*broker}.overview();
  std::vector<Record<WorkerReport>> workers;
  for (const auto worker : overview->getFleet().getMembers()) workers.emplace_back(worker);
  std::ranges::sort(workers, {}, [](const auto& worker) { return view(worker->getName()); });
  if (workers.empty()) note("no worker has joined; start one with `cultivar worker`");
  print(options, workers);
  return kDone;
}

/// A folder cannot show that its broker is unable to write to it.
void warn_of_outage(const Options& options) {
  if (!options.location.broker.empty() || !options.location.redis.empty()) return;
  try {
    if (const auto broker = broker_in_reach(options.location)) BrokerClient{*broker}.overview();
  } catch (const Error& error) {
    note("warning: {}", error.what());
  }
}

}  // namespace

ExitCode command::status(const Options& options) {
  if (options.workers) return list_workers(options);
  if (options.watch) return watch(options);
  const SolBaselines baselines = baselines_of(options);
  // A broker's whole log is fetched only for the table of tasks.
  std::optional<Snapshot> snapshot;
  if (options.location.broker.empty() || wants_suite(options)) snapshot.emplace(options.location);
  const auto summaries =
      snapshot ? snapshot->summaries(options.task) : summaries_of(options.location, options.task);
  if (summaries.empty()) note("there is no search yet; start one with `cultivar run` or `submit`");
  for (const Record<Summary>& summary : summaries) {
    if (!wants_suite(options)) print(options, summary);
  }
  warn_of_outage(options);
  if (snapshot) print_suites(options, report_suites(snapshot->searches(options.task), baselines));
  return kDone;
}

ExitCode command::log(const Options& options) {
  const std::unique_ptr<Archive> archive = open_archive(options.location);
  std::uint64_t position = 0;
  for (auto page = archive->entries(0); !page.empty(); page = archive->entries(position)) {
    for (const Record<Entry>& entry : page) print(to_json(entry) + "\n");
    position += page.size();
  }
  return kDone;
}

ExitCode command::variants(const Options& options) {
  const Snapshot snapshot{options.location};
  for (const Search* search : snapshot.searches(options.task)) {
    std::vector<Record<VariantReport>> reports;
    reports.reserve(search->members.size());
    for (const auto& [id, member] : search->members) reports.push_back(report_variant(*search, id));
    print_list(options, *search, reports);
  }
  return kDone;
}

ExitCode command::attempts(const Options& options) {
  const Snapshot snapshot{options.location};
  for (const Search* search : snapshot.searches(options.task)) {
    std::vector<Record<AttemptReport>> reports;
    reports.reserve(search->attempts.size());
    for (const std::string& id : search->attempt_order)
      reports.push_back(report_attempt(*search, search->attempts.at(id)));
    if (reports.empty()) note("no model has been asked about {}", search->task->getName());
    if (!reports.empty()) print_list(options, *search, reports);
  }
  return kDone;
}

ExitCode command::show(const Options& options) {
  const Snapshot snapshot{options.location};
  if (options.attempt) return show_attempt(options, snapshot);
  const VariantId id = number_in(options.variant);
  const Search& search = snapshot.search_with(options.variant);
  const auto report = report_in_full(search, id, &snapshot.archive());
  if (options.source) {
    const std::string source{source_of(*search.kernel_of(id))};
    print(isatty(STDOUT_FILENO) == 1 ? printable(source) : source);
  } else if (!options.transcript) {
    print(options, report);
  } else if (report->hasTranscript()) {
    print(plain_text(report->getTranscript()));
  } else {
    throw InputError{
        "#{} is a starting kernel or a setting of one, so it has no transcript; leave out "
        "--transcript",
        id};
  }
  return kDone;
}

}  // namespace cultivar
