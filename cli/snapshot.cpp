#include "cli/snapshot.h"

#include <algorithm>

#include "broker/client.h"
#include "cli/wiring.h"
#include "population/store.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {

Snapshot::Snapshot(const Options& options) {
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

std::vector<const Search*> Snapshot::searches(const std::string& wanted) const {
  std::vector<const Search*> found;
  std::vector<std::string> names;
  for (const Search& search : searches()) {
    names.push_back(str(search.task->getName()));
    if (wanted.empty() || wanted == names.back()) found.push_back(&search);
  }
  if (wanted.empty() || !found.empty()) return found;
  if (const std::uint64_t id = number_in(wanted); id >= 1 && id <= names.size())
    return {&population_.search(id)};
  throw InputError{"no search has the task '{}'; {}", wanted, suggestion(wanted, names)};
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
