#include "broker/core.h"

#include <algorithm>

#include "broker/metrics/fleet_metrics.h"
#include "broker/metrics/search_metrics.h"
#include "population/summary.h"

namespace cultivar {
namespace {

/// Between ticks, only the searches that something has happened to are looked at.
constexpr Seconds kTick{0.25};

void describe_all(const Core& core, const FleetState& fleet, Overview::Builder overview) {
  std::vector<Record<Summary>> summaries;
  std::map<std::string, std::set<std::string>> fingerprints;  // In use, by class.
  for (const Search& search : core.population().searches()) {
    summaries.push_back(core.summary(search.id));
    if (search.is_active() && !search.seats.empty())
      fingerprints[search.device_class].insert(str(search.device().getFingerprint()));
  }
  fill(overview.initSearches(summaries.size()), summaries);
  fleet.describe(overview.initFleet());
  for (WorkerReport::Builder worker : overview.getFleet().getMembers()) {
    const WorkerReport::Reader known = worker.asReader();
    const std::set<std::string>& used = fingerprints[str(known.getDeviceClass())];
    if (known.getReason().size() > 0 || used.empty() || used.contains(str(known.getFingerprint())))
      continue;
    worker.setReason(fmt::format("no search uses its fingerprint: {}", known.getFingerprint()));
  }
}

}  // namespace

Core::Core(Population population, BrokerSettings::Reader settings, std::uint64_t seed)
    : ledger_{std::move(population)},
      fleet_{Seconds{settings.getLeaseSeconds()}},
      from_workers_{fleet_,        searches_, dispatcher_,
                    adhoc_checks_, actions_,  settings.getQuarantineAfter()},
      random_{seed} {}

Record<Overview> Core::overview() const {
  return Record<Overview>::build([&](auto built) { describe_all(*this, fleet_, built); });
}

Record<Summary> Core::summary(SearchId id) const {
  const LiveSearch& live = searches_.all().at(id - 1);
  return summarize(live.search()).with([&](Summary::Builder summary) {
    summary.setSeconds(live.seconds());
    if (summary.getReason().size() == 0 && live.scheduler().waits_its_turn())
      summary.setReason("its devices are busy with other searches");
  });
}

void Core::measure(MetricsPage& page, Instant now) const {
  measure_fleet(page, fleet_, now);
  from_workers_.meter().measure(page, fleet_);
  for (const Search& search : population().searches())
    measure_search(page, searches_.all()[search.id - 1], fleet_);
}

const Record<Task>* Core::task_with_hash(const std::string& hash) const {
  const std::vector<const Search*>& found = searches_.of_task(hash);
  return found.empty() ? nullptr : &found.front()->task;
}

void Core::hear(const std::string& peer, ToBroker::Reader message, Instant now) {
  const auto accept = [&](SearchId id) {
    actions_.send(peer, [&](FromBroker::Builder reply) { reply.setAccepted(id); });
  };
  switch (message.which()) {
    case ToBroker::OFFER:
      return from_workers_.hear_offer(peer, message.getOffer(), now);
    case ToBroker::RESULT:
      return from_workers_.hear_result(peer, message.getResult(), now);
    case ToBroker::GOODBYE:
      return fleet_.registry.dismiss(peer);
    case ToBroker::SUBMIT:
      return accept(submit(message.getSubmit()));
    case ToBroker::STEER:
      steer(message.getSteer());
      return accept(message.getSteer().getSearch());
    case ToBroker::CONTROL:
      control(message.getControl());
      return accept(message.getControl().getSearch());
    case ToBroker::ADHOC_CHECK:
      return hear_adhoc_check(peer, message.getAdhocCheck());
    case ToBroker::TRY_KERNEL: {
      const TryRequest::Reader request = message.getTryKernel();
      const auto report = searches_.at(request.getSearch()).scheduler().hear_try(request);
      return actions_.send(peer, [&](FromBroker::Builder reply) { reply.setSession(*report); });
    }
    case ToBroker::OVERVIEW:
      return actions_.send(peer,
                           [&](FromBroker::Builder reply) { reply.setOverview(*overview()); });
    default:
      throw Malformed{"a message is of no known kind"};
  }
}

void Core::hear_adhoc_check(const std::string& peer, AdhocCheck::Reader check) {
  const Search& search = searches_.at(check.getSearch()).search();
  const bool can_be_done = std::ranges::any_of(fleet_.registry.workers(), [&](const auto& entry) {
    return entry.second.measures() && is_of_class(entry.second.offer->getDevice(), search);
  });
  if (!can_be_done) {
    throw InputError{"no worker offers {} to judge that kernel; start one with `cultivar worker`",
                     search.device_class};
  }
  adhoc_checks_.add(peer, search, check, random_());
}

SearchId Core::submit(Submission::Reader submission) {
  const SearchId id = searches_.submit(submission, random_);
  fleet_.registry.forget_unfitness(id);
  return id;
}

void Core::steer(Steering::Reader steering) { searches_.at(steering.getSearch()).steer(steering); }

void Core::control(Control::Reader control) {
  searches_.control(control);
  fleet_.registry.forget_unfitness(control.getSearch());
  if (control.getAction() != Control::Action::REMOVE) return;
  for (const std::string& client : adhoc_checks_.cancel(control.getSearch())) {
    actions_.send(client, [&](FromBroker::Builder reply) {
      reply.initAdhocCheck().initFault().setReason("its search has been removed");
    });
  }
}

void Core::stop(SearchId id, const std::string& reason) { searches_.at(id).stop(reason); }

bool Core::has_worker(std::string_view name) const {
  return std::ranges::any_of(fleet_.registry.workers(), [&](const auto& entry) {
    return view(entry.second.offer->getWorker()) == name;
  });
}

void Core::excuse(Instant now) {
  fleet_.registry.excuse(now);
  settled_ = now;
}

Actions Core::settle(Instant now, Seconds busy) {
  const bool ticks = !settled_ || now - ticked_ >= kTick;
  if (ticks) {
    ticked_ = now;
    fleet_.tick();
    for (const std::string& name : fleet_.registry.expire(now))
      actions_.tell(fmt::format("worker {} has gone silent; its jobs go to others", name));
  }
  from_workers_.take_losses();
  const bool fleet_changed = fleet_.refresh();
  if (fleet_changed) dispatcher_.forget_departed();

  const Seconds elapsed = now - std::exchange(settled_, now).value_or(now);
  searches_.fit_budget().earn(std::max(elapsed - busy, Seconds{0}));
  for (LiveSearch& live : searches_.all()) {
    live.pass_time(elapsed);
    if (fleet_changed && live.search().is_active())
      fleet_.registry.give_second_chances(live.search());
    if (ticks || fleet_changed) actions_.tell(live.placement().follow_fleet(now));
  }

  // What a search leaves may set another going.
  for (bool has_ended = true; std::exchange(has_ended, false);) {
    dispatcher_.share_out();
    for (LiveSearch& live : searches_.all()) {
      if (!live.search().is_active() || live.scheduler().is_reviewed()) continue;
      actions_.tell(live.scheduler().review(searches_.of_task(live.search().task_hash)));
      has_ended |= !live.search().is_active();
    }
  }
  dispatcher_.dispatch(now, actions_);
  actions_.batch = ledger_.take_batch();
  return std::exchange(actions_, {});
}

}  // namespace cultivar
