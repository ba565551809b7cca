#include <algorithm>

#include "app/location.h"
#include "app/service.h"
#include "app/snapshot.h"
#include "app/submissions.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "results/reports.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

void check_form(const Options& options) {
  const std::vector<std::string> actions{"note",  "unnote",  "add",  "ban",   "unban",
                                         "focus", "unfocus", "open", "close", "retract"};
  if (std::ranges::count(actions, options.action) == 0)
    throw InputError{"there is no way to steer called '{}'; {}", options.action,
                     suggestion(options.action, actions)};
  const bool stands_alone = options.action == "unnote" || options.action == "unfocus";
  if (trim(options.subject).empty() == stands_alone) return;
  throw InputError{"`steer {}` takes {}; see `cultivar steer --help`", options.action,
                   stands_alone ? "nothing more" : "one argument, in quotes if it has spaces"};
}

void describe(Steering::Builder steering, const std::string& action, const std::string& subject) {
  const auto number = [&] {
    if (const std::uint64_t given = number_in(subject); given > 0 && given <= UINT32_MAX)
      return given;
    throw InputError{"`steer {}` takes a number from 1 up, not '{}'", action, subject};
  };
  if (action == "add") return static_cast<void>(steering.initAdd());
  Steer::Builder steer = steering.initSteer();
  if (action == "note" || action == "unnote") return steer.setNote(std::string{trim(subject)});
  if (action == "ban") return steer.setBan(number());
  if (action == "unban") return steer.setUnban(number());
  if (action == "focus") return steer.setFocus(number());
  if (action == "unfocus") return steer.setFocus(kNoVariant);
  if (action == "close") return steer.setClose(number());
  if (action == "retract") return steer.setRetract(number());
  parse_number(subject) ? steer.setReopen(number()) : steer.setOpen(subject);
}

/// A variant's id says which search it is in.
const Search& search_for(const Snapshot& snapshot, Steer::Reader steer, const std::string& task) {
  const VariantId id = steer.isBan()     ? steer.getBan()
                       : steer.isUnban() ? steer.getUnban()
                       : steer.isFocus() ? steer.getFocus()
                                         : kNoVariant;
  for (const Search* search : snapshot.searches(task)) {
    if (search->members.contains(id)) return *search;
  }
  return snapshot.search(task);
}

}  // namespace

ExitCode command::steer(const Options& options) {
  if (options.action.empty()) {
    const Snapshot snapshot{options.location};
    for (const Search* search : snapshot.searches(options.task))
      print(options, report_steering(*search));
    return kDone;
  }
  check_form(options);
  check_writable(options.location);
  const auto steering = Record<Steering>::build([&](Steering::Builder built) {
    describe(built, options.action, options.subject);
    const Snapshot snapshot{options.location};
    const Search& search = search_for(
        snapshot, built.isSteer() ? built.getSteer().asReader() : Steer::Reader{}, options.task);
    built.setSearch(search.id);
    if (!built.isAdd()) return;
    const StartingKernel start = load_start_aloud(options.subject, *search.task);
    built.getAdd().setName(start.name);
    built.getAdd().setKernel(*start.kernel);
  });

  send_each<Steering>(options.location, options.host, {steering},
                      [](auto& broker, Steering::Reader each) { broker.steer(each); });
  const Snapshot after{options.location};
  const Search& search = after.search(steering->getSearch());
  if (after.abandoned() || search.standing->getState() > State::WAITING)
    note("the search is not running, and will go on from here when it is resumed");
  if (options.action == "ban" && search.champion() == nullptr) {
    note(
        "warning: that leaves no champion; `cultivar steer unban ID` takes the ban back, and "
        "`cultivar steer add` takes a new kernel");
  }
  print(options, report_steering(search));
  return kDone;
}

}  // namespace cultivar
