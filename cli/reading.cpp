#include <algorithm>

#include "broker/client.h"
#include "broker/genomes.h"
#include "cli/commands.h"
#include "cli/wiring.h"
#include "population/private_redis.h"
#include "population/store.h"
#include "population/summary.h"
#include "protocol/fields.h"
#include "results/reports.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

/// The state that --broker, --redis or --dir names, as it is now.
class Snapshot {
 public:
  explicit Snapshot(const Options& options) {
    if (!options.broker.empty()) {
      archive_ = std::make_unique<BrokerClient>(endpoint_of(options, options.broker));
    } else if (const auto address = redis_of(options)) {
      archive_ = std::make_unique<Store>(*address);
    } else {
      abandoned_ = !PrivateRedis::is_owned(options.dir);
      archive_ =
          std::make_unique<Store>(copy_.emplace(options.dir, PrivateRedis::Mode::copy).address());
    }
    population_ = Population::replay(*archive_);
  }

  [[nodiscard]] const std::deque<Search>& searches() const { return population_.searches(); }
  [[nodiscard]] Archive& archive() const { return *archive_; }
  /// Whether it is known that no broker is at work on it.
  [[nodiscard]] bool abandoned() const { return abandoned_; }

 private:
  std::optional<PrivateRedis> copy_;
  std::unique_ptr<Archive> archive_;
  Population population_;
  bool abandoned_ = false;
};

KnobReader knobs_from(Genomes& genomes) {
  return [&genomes](VariantId id) { return genomes.knobs_of(id); };
}

}  // namespace

ExitCode command::status(const Options& options) {
  const Snapshot snapshot{options};
  if (snapshot.searches().empty())
    note("there is no search yet; start one with `cultivar submit TASK`");
  for (const Search& search : snapshot.searches()) {
    print(options, summarize(search).with([&](Summary::Builder summary) {
      if (!snapshot.abandoned() || summary.getState() != State::RUNNING) return;
      summary.setState(State::STOPPED);
      summary.setReason("its broker is not running");
    }));
  }
  return kDone;
}

ExitCode command::variants(const Options& options) {
  const Snapshot snapshot{options};
  std::vector<std::string> names;
  for (const Search& search : snapshot.searches()) {
    names.push_back(str(search.task->getName()));
    if (!options.task.empty() && options.task != names.back()) continue;
    Genomes genomes{search};
    std::vector<Record<VariantReport>> reports;
    reports.reserve(search.members.size());
    for (const auto& [id, member] : search.members)
      reports.push_back(report_variant(search, id, knobs_from(genomes)));
    if (options.json) {
      for (const Record<VariantReport>& report : reports) print(to_json(report) + "\n");
    } else {
      print(printable(fmt::format("{} on {}\n", names.back(), search.device_class)) +
            plain_text(reports));
    }
  }
  if (!options.task.empty() && std::ranges::count(names, options.task) == 0) {
    throw InputError{"no search has the task '{}'; {}", options.task,
                     suggestion(options.task, names)};
  }
  return kDone;
}

ExitCode command::show(const Options& options) {
  const Snapshot snapshot{options};
  const double number = parse_number(replace_all(options.variant, "#", "")).value_or(0);
  const auto id = number == std::floor(number)
                      ? static_cast<VariantId>(std::clamp(number, 0.0, 1e18))
                      : kNoVariant;
  const auto search = std::ranges::find_if(
      snapshot.searches(), [&](const Search& each) { return each.members.contains(id); });
  if (search == snapshot.searches().end()) {
    throw InputError{"there is no variant '{}'; `cultivar variants` lists them", options.variant};
  }
  Genomes genomes{*search};
  const Record<Kernel> kernel = genomes.kernel_of(id);
  const auto report = report_in_full(*search, id, *kernel, knobs_from(genomes), snapshot.archive());
  if (options.source) {
    print(isatty(STDOUT_FILENO) == 1 ? printable(source_of(*kernel))
                                     : std::string{source_of(*kernel)});
  } else if (!options.transcript) {
    print(options, report);
  } else if (report->hasTranscript()) {
    print(plain_text(report->getTranscript()));
  } else {
    throw InputError{
        "#{} comes from a starting kernel, so it has no transcript; leave out --transcript", id};
  }
  return kDone;
}

}  // namespace cultivar
