#include <fmt/ranges.h>
#include <sys/resource.h>

#include <set>

#include "app/agent_confinement.h"
#include "app/budgets.h"
#include "app/host.h"
#include "app/local_workers.h"
#include "app/location.h"
#include "app/service.h"
#include "app/submissions.h"
#include "broker/client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "monitoring/metrics.h"
#include "protocol/fields.h"
#include "search/device_class.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Their nodes may come later, or their names may be misspelt.
void warn_of_absent_classes(const std::vector<Record<Submission>>& submissions,
                            Fleet::Reader fleet) {
  std::set<std::string> offered;
  for (const auto worker : fleet.getMembers()) offered.insert(str(worker.getDeviceClass()));
  offered.erase("");
  std::set<std::string> wanted;
  for (const auto& submission : submissions) wanted.insert(str(submission->getDeviceClass()));
  for (const std::string& name : wanted) {
    const auto admits = [&](const std::string& own) { return admits_class(name, own); };
    if (name.empty() || std::ranges::any_of(offered, admits)) continue;
    note("warning: no worker offers {} yet; the fleet has {}", name,
         offered.empty() ? "no device" : join({offered.begin(), offered.end()}, ", "));
  }
}

/// By the search that it resumes, if any.
double spent_on(Submission::Reader submission, Overview::Reader overview) {
  for (const Summary::Reader search : overview.getSearches()) {
    if (search.getTask() == submission.getTask().getName() &&
        search.getTarget() == submission.getTarget() &&
        admits_class(view(submission.getDeviceClass()), view(search.getDeviceClass())))
      return search.getUsd();
  }
  return 0;
}

}  // namespace

ExitCode command::broker(const Options& options) {
  // Each worker takes a descriptor, and the usual soft limit is 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  catch_interrupts();
  Serving serving = options.serving;
  if (serving.listen.empty()) serving.listen = kDefaultBroker;
  Service service{options.location, options.host, serving};
  while (!interrupted()) service.step({});
  return kDone;
}

ExitCode command::worker(const Options& options) {
  const Endpoint broker = endpoint_of(options.location, options.location.broker);
  check_agents_confined(options.search.models, options.location, options.host);
  std::vector<WorkerResources> resources =
      workers_with_models(options.host, options.search.models, options.name, !options.no_device);
  if (!options.no_device) {
    const std::optional<Target> target = options.search.target;
    add_devices(resources, options.host, target ? *target : host_target());
  }
  std::vector<std::string> greetings;
  for (const WorkerResources& each : resources) {
    std::vector<std::string> offers;
    if (each.evaluator) offers.push_back(str(each.evaluator->device()->getDeviceClass()));
    std::ranges::copy(each.model_names(), std::back_inserter(offers));
    greetings.push_back(
        fmt::format("{} offers {} to {}", each.name, fmt::join(offers, ", "), broker.address));
  }

  catch_interrupts();
  std::optional<StatusServer> status;
  if (!options.serving.metrics.empty())
    note("metrics at {}",
         status.emplace(options.serving.metrics, !options.location.key.empty()).url());
  WorkerOptions worker_options = worker_options_of(options.host);
  worker_options.is_verbose = options.verbose;
  LocalWorkers workers{broker, std::move(resources), worker_options};
  for (const std::string& greeting : greetings) log_line(greeting);
  for (bool serves = true; serves;) {
    std::this_thread::sleep_for(Seconds{0.05});
    workers.check();
    serves = !interrupted();
    if (!status) continue;
    const bool is_ready = serves && workers.are_ready();
    MetricsPage page;
    page.add("worker_ready", "1 while a broker answers and the worker is not draining.", is_ready);
    workers.measure(page);
    status->report(is_ready, workers.any_stuck());
    status->publish(page.text());
  }
  note("draining for up to {}; a second signal ends it at once",
       format_duration(worker_options.drain));
  return kDone;
}

ExitCode command::submit(const Options& options) {
  // The host that submits says nothing of the cluster's devices.
  auto submissions = submissions_of(options.search, options.host, [] { return Target::CUDA; });
  BrokerClient broker{endpoint_of(options.location, options.location.broker)};
  submissions.send_pieces([&](std::string_view piece) { broker.keep(piece); });
  const Record<Overview> before = broker.overview();
  put_most_spent_first(submissions.list,
                       [&](const Record<Submission>& each) { return spent_on(*each, *before); });
  std::set<SearchId> ids;
  for (const Record<Submission>& submission : submissions.list) {
    SearchId id = 0;
    try {
      id = broker.submit(*submission.with(
          [&](Submission::Builder sent) { sent.setLibrary(*submissions.library); }));
    } catch (const InputError& error) {
      if (submissions.list.size() == 1) throw;
      note("left out: {}", error.what());
      ++submissions.unread;
      continue;
    }
    const auto receipt = Record<Receipt>::build([&](Receipt::Builder accepted) {
      accepted.setSearch(id);
      accepted.setTask(submission->getTask().getName());
      accepted.setTarget(submission->getTarget());
      accepted.setDeviceClass(submission->getDeviceClass());
    });
    ids.insert(id);
    print(options, receipt);
  }
  if (!options.search.models.empty()) tell_spending_limit(*broker.overview(), ids);
  warn_of_absent_classes(submissions.list, before->getFleet());
  return submissions.unread > 0 ? kBadInput : kDone;
}

ExitCode command::keygen(const Options& options) {
  if (fs::exists(options.path)) {
    throw InputError{"{} exists, and a cluster may depend on it; name a new file", options.path};
  }
  write_file(options.path, make_key() + "\n", fs::perms::owner_read | fs::perms::owner_write);
  note("wrote {}; whoever holds it can run code on the cluster's workers", options.path);
  return kDone;
}

}  // namespace cultivar
