#include "cli/snapshot.h"

#include <algorithm>

#include "broker/client.h"
#include "cli/wiring.h"
#include "population/store.h"
#include "population/summary.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {

namespace {

/// The positions of the searches with this task's name or this number, or of all if it is empty.
std::vector<std::size_t> positions_of(const std::string& wanted,
                                      const std::vector<std::string>& names) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (wanted.empty() || wanted == names[i]) found.push_back(i);
  }
  if (wanted.empty() || !found.empty()) return found;
  if (const std::uint64_t id = number_in(wanted); id >= 1 && id <= names.size()) return {id - 1};
  throw InputError{"no search has the task '{}'; {}", wanted, suggestion(wanted, names)};
}

}  // namespace

OpenArchive::OpenArchive(const Options& options) {
  if (!options.broker.empty()) {
    archive_ = std::make_unique<BrokerClient>(endpoint_of(options, options.broker));
  } else if (const auto address = redis_of(options)) {
    archive_ = std::make_unique<Store>(*address);
  } else {
    archive_ = PrivateRedis::read(options.dir);
  }
}

Snapshot::Snapshot(const Options& options)
    : abandoned_{options.broker.empty() && options.redis.empty() &&
                 !PrivateRedis::is_owned(options.dir)},
      archive_{options},
      population_{Population::replay(*archive_)} {}

std::vector<const Search*> Snapshot::searches(const std::string& wanted) const {
  std::vector<std::string> names;
  for (const Search& search : searches()) names.push_back(str(search.task->getName()));
  std::vector<const Search*> found;
  for (const std::size_t i : positions_of(wanted, names)) found.push_back(&searches()[i]);
  return found;
}

const Search& Snapshot::search(const std::string& wanted) const {
  const std::vector<const Search*> found = searches(wanted);
  if (found.size() == 1) return *found[0];
  if (found.empty())
    throw InputError{"there is no search yet; start one with `cultivar submit TASK`"};
  std::vector<std::string> choices;
  choices.reserve(found.size());
  for (const Search* each : found)
    choices.push_back(
        fmt::format("{} ({} on {})", each->id, each->task->getName(), each->device_class));
  throw InputError{"that could be any of {} searches; choose with --task: {}", found.size(),
                   clip(join(choices, ", "), 600)};
}

const Search& Snapshot::search_with(const std::string& variant) const {
  for (const Search& search : searches()) {
    if (search.members.contains(number_in(variant))) return search;
  }
  throw InputError{"there is no variant '{}'; `cultivar variants` lists them", variant};
}

std::vector<Record<Summary>> Snapshot::summaries(const std::string& wanted) const {
  std::vector<Record<Summary>> found;
  for (const Search* search : searches(wanted)) {
    found.push_back(summarize(*search).with([&](Summary::Builder summary) {
      if (!abandoned_ || summary.getState() != State::RUNNING) return;
      summary.setState(State::STOPPED);
      summary.setReason("its broker is not running");
    }));
  }
  return found;
}

std::vector<Record<Summary>> summaries_in(Overview::Reader overview, const std::string& wanted) {
  std::vector<std::string> names;
  for (const Summary::Reader each : overview.getSearches()) names.push_back(str(each.getTask()));
  std::vector<Record<Summary>> found;
  for (const std::size_t i : positions_of(wanted, names))
    found.emplace_back(overview.getSearches()[i]);
  return found;
}

std::vector<Record<Summary>> summaries_of(const Options& options) {
  if (options.broker.empty()) return Snapshot{options}.summaries(options.task);
  return summaries_in(*BrokerClient{endpoint_of(options, options.broker)}.overview(), options.task);
}

Snapshot earlier_run(const Options& options) {
  if (!PrivateRedis::holds_run(options.from))
    throw InputError{"{} holds no run; give --from the folder of an earlier one", options.from};
  return Snapshot{{.dir = options.from}};
}

std::uint64_t number_in(std::string_view text) {
  const double number = parse_number(replace_all(text, "#", "")).value_or(0);
  return number == std::floor(number) ? static_cast<std::uint64_t>(std::clamp(number, 0.0, 1e18))
                                      : 0;
}

}  // namespace cultivar
