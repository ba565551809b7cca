#include "app/budgets.h"
#include "app/location.h"
#include "app/service.h"
#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "protocol/fields.h"
#include "search/admission.h"
#include "support/log.h"

namespace cultivar {
namespace {

std::vector<Record<Summary>> searches_meant(const Options& options) {
  check_writable(options.location);
  std::vector<Record<Summary>> meant = summaries_of(options.location, options.task);
  if (meant.empty())
    throw InputError{"there is no search yet; start one with `cultivar run` or `submit`"};
  return meant;
}

void send(const Options& options, const std::vector<Record<Control>>& controls) {
  send_each(options.location, options.host, controls,
            [](auto& broker, Control::Reader each) { broker.control(each); });
}

ExitCode control(const Options& options, Control::Action action) {
  std::vector<Record<Summary>> meant = searches_meant(options);
  put_most_spent_first(meant, [](const Record<Summary>& each) { return each->getUsd(); });
  const Record<Budget> budget = budget_of(options.search.budgets, meant.size());
  if (options.adds && budget == Record<Budget>{})
    throw InputError{"--add needs something to add; give --time, --candidates or --usd"};
  const std::vector<std::string>& settings = options.host.overrides;
  const auto pool =
      budget->getUsd() > 0 && !options.adds ? new_pool(*budget, meant.size()) : std::nullopt;
  std::vector<Record<Control>> controls;
  controls.reserve(meant.size());
  for (const Record<Summary>& search : meant) {
    controls.push_back(Record<Control>::build([&](Control::Builder built) {
      built.setSearch(search->getSearch());
      built.setAction(action);
      built.setBudget(*budget);
      built.setAdds(options.adds);
      if (pool) built.setPool(*pool);
      fill(built.initSettings(settings.size()), settings);
    }));
  }

  send(options, controls);
  if (!running_broker(options.location)) {
    note("no broker is at work on {}; `cultivar broker` or `cultivar run` goes on from here",
         options.location.dir);
  }
  for (const Record<Summary>& search : summaries_of(options.location, options.task))
    print(options, search);
  return kDone;
}

}  // namespace

ExitCode command::pause(const Options& options) { return control(options, Control::Action::PAUSE); }

ExitCode command::resume(const Options& options) {
  return control(options, Control::Action::RESUME);
}

ExitCode command::stop(const Options& options) { return control(options, Control::Action::STOP); }

ExitCode command::remove(const Options& options) {
  if (options.task.empty())
    throw InputError{"name the search to remove with --task; `cultivar status` lists them"};
  const std::vector<Record<Summary>> meant = searches_meant(options);
  std::vector<Record<Control>> controls;
  for (const Record<Summary>& search : meant) {
    // All are removed, or none.
    check_removable(search->getSearch(), search->getState());
    const auto add = [&](Control::Action action) {
      controls.push_back(Record<Control>::build([&](Control::Builder built) {
        built.setSearch(search->getSearch());
        built.setAction(action);
      }));
    };
    // One whose broker has died shows as stopped, and is still running in the log.
    if (!running_broker(options.location)) add(Control::Action::STOP);
    add(Control::Action::REMOVE);
  }
  send(options, controls);
  for (const Record<Summary>& search : meant) {
    if (options.json) print(options, search);
    note("removed search {}, of {}", search->getSearch(), search->getTask());
  }
  return kDone;
}

}  // namespace cultivar
