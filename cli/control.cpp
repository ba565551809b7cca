#include <fmt/ranges.h>

#include "broker/client.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/service.h"
#include "cli/snapshot.h"
#include "cli/wiring.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/log.h"

namespace cultivar {
namespace {

std::vector<SearchId> searches_meant(const Options& options) {
  std::vector<SearchId> ids;
  for (const Record<Summary>& search : summaries_of(options)) ids.push_back(search->getSearch());
  if (ids.empty())
    throw InputError{"there is no search yet; start one with `cultivar submit TASK`"};
  return ids;
}

ExitCode control(const Options& options, Control::Action action) {
  // Opening that store would depose any broker that is at work on it.
  if (!options.redis.empty())
    throw InputError{"only a broker can write to that Redis; name it with --broker"};
  const std::vector<SearchId> meant = searches_meant(options);
  const Record<Budget> budget = budget_of(options, meant.size());
  if (options.adds && budget == Record<Budget>{})
    throw InputError{"--add needs something to add; give --time, --candidates or --usd"};
  const std::vector<std::string> settings = overrides_of(options);
  std::vector<Record<Control>> controls;
  controls.reserve(meant.size());
  for (const SearchId id : meant) {
    controls.push_back(Record<Control>::build([&](Control::Builder built) {
      built.setSearch(id);
      built.setAction(action);
      built.setBudget(*budget);
      built.setAdds(options.adds);
      // A pool of their own keeps them from spending what other searches have left.
      if (options.usd > 0 && !options.adds)
        built.setPool(meant.size() > 1 ? content_hash(fmt::format("{}", fmt::join(meant, " ")))
                                       : "");
      fill(built.initSettings(settings.size()), settings);
    }));
  }

  if (const auto address = running_broker(options)) {
    BrokerClient broker{*address};
    for (const Record<Control>& each : controls) broker.control(*each);
  } else {
    Service service{options, ""};
    for (const Record<Control>& each : controls)
      service.broker().change([&](Core& core) { core.control(*each); });
    note("no broker is at work on {}; `cultivar broker` or `cultivar run` goes on from here",
         options.dir);
  }
  for (const Record<Summary>& search : summaries_of(options)) print(options, search);
  return kDone;
}

}  // namespace

ExitCode command::pause(const Options& options) { return control(options, Control::Action::PAUSE); }

ExitCode command::resume(const Options& options) {
  return control(options, Control::Action::RESUME);
}

ExitCode command::stop(const Options& options) { return control(options, Control::Action::STOP); }

}  // namespace cultivar
