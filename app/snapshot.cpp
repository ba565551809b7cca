#include "app/snapshot.h"

#include <algorithm>

#include "app/location.h"
#include "broker/client.h"
#include "population/store/store.h"
#include "population/summary.h"
#include "protocol/fields.h"
#include "sandbox/folders.h"
#include "support/text.h"

namespace cultivar {

namespace {

/// The searches with this task's name or this number, or all if it is empty. `label_of` gives a
/// search's number and its task's name.
template <typename Item, typename LabelOf>
std::vector<Item> those_named(const std::string& wanted, const std::vector<Item>& searches,
                              LabelOf label_of) {
  std::vector<Item> found;
  std::vector<std::string> names;
  for (const Item& each : searches) {
    names.push_back(str(label_of(each).second));
    if (wanted.empty() || wanted == names.back()) found.push_back(each);
  }
  if (wanted.empty() || !found.empty()) return found;
  for (const Item& each : searches) {
    if (label_of(each).first == number_in(wanted)) return {each};
  }
  throw InputError{"no search has the task '{}'; {}", wanted, suggestion(wanted, names)};
}

}  // namespace

std::unique_ptr<Archive> open_archive(const Location& location) {
  if (!location.broker.empty())
    return std::make_unique<BrokerClient>(endpoint_of(location, location.broker));
  if (const auto address = redis_of(location)) return std::make_unique<Store>(*address);
  return PrivateRedis::read(location.dir);
}

Snapshot::Snapshot(const Location& location)
    : abandoned_{location.broker.empty() && location.redis.empty() &&
                 !PrivateRedis::is_owned(location.dir)},
      archive_{open_archive(location)},
      population_{Population::replay(*archive_)} {}

std::vector<const Search*> Snapshot::searches(const std::string& wanted) const {
  std::vector<const Search*> all;
  for (const Search& each : searches()) all.push_back(&each);
  return those_named(wanted, all,
                     [](const Search* each) { return std::pair{each->id, each->task->getName()}; });
}

const Search& Snapshot::search(const std::string& wanted) const {
  const std::vector<const Search*> found = searches(wanted);
  if (found.size() == 1) return *found[0];
  if (found.empty())
    throw InputError{"there is no search yet; start one with `cultivar run` or `submit`"};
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
  std::vector<Record<Summary>> all;
  for (const Summary::Reader each : overview.getSearches()) all.emplace_back(each);
  return those_named(
      wanted, all, [](const auto& each) { return std::pair{each->getSearch(), each->getTask()}; });
}

std::vector<Record<Summary>> summaries_of(const Location& location, const std::string& wanted) {
  if (location.broker.empty()) return Snapshot{location}.summaries(wanted);
  return summaries_in(*BrokerClient{endpoint_of(location, location.broker)}.overview(), wanted);
}

HostSetup with_kept_folders(HostSetup host, const Snapshot& snapshot) {
  for (const auto& [key, setting] :
       {std::pair{"worker.include=", &WorkerSettings::Reader::getInclude},
        std::pair{"worker.readable=", &WorkerSettings::Reader::getReadable}}) {
    std::vector<std::string> folders;
    for (const Search& search : snapshot.searches()) {
      for (const fs::path& folder :
           folders_in((search.plan->getSettings().getWorker().*setting)())) {
        std::error_code ignored;
        if (fs::exists(folder, ignored) && std::ranges::count(folders, folder.string()) == 0)
          folders.push_back(folder);
      }
    }
    if (!folders.empty()) host.overrides.insert(host.overrides.begin(), key + join(folders, ":"));
  }
  return host;
}

Snapshot earlier_run(const std::string& folder) {
  if (!PrivateRedis::holds_run(folder))
    throw InputError{"{} holds no run; give --from the folder of an earlier one", folder};
  return Snapshot{{.dir = folder}};
}

std::uint64_t number_in(std::string_view text) {
  const double number = parse_number(replace_all(text, "#", "")).value_or(0);
  return number == std::floor(number) ? static_cast<std::uint64_t>(std::clamp(number, 0.0, 1e18))
                                      : 0;
}

}  // namespace cultivar
