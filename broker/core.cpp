#include "broker/core.h"

#include <algorithm>

#include "broker/admission.h"
#include "broker/fleet_metrics.h"
#include "broker/search_metrics.h"
#include "population/summary.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

/// Between ticks, only the searches that something has happened to are looked at.
constexpr Seconds kTick{0.25};
/// How long a worker gets none of a search's jobs, after a fault that will not pass and one that
/// may.
constexpr Seconds kRestFromLack{600};
constexpr Seconds kRestFromFault{60};
/// A search that has never worked is at fault itself, once so many workers have said so.
constexpr std::size_t kMostTried = 32;

/// A kernel that has passed did compile, so its failing to is the worker's fault.
std::optional<Record<Result>> hidden_fault(const Search& search, Result::Reader result) {
  for (const Measurement::Reader found : result.getEvaluation().getMeasurements()) {
    const VariantId id = found.getVariant();
    if (found.getVerdict() != Verdict::COMPILE_ERROR || !search.members.contains(id) ||
        !search.members.at(id).passed()) {
      continue;
    }
    return Record<Result>{result}.with([&](Result::Builder changed) {
      changed.initFault().setReason(
          fmt::format("#{} compiled before, and now does not: {}", id, found.getReason()));
    });
  }
  return std::nullopt;
}

}  // namespace

Core::Core(Population population, BrokerSettings::Reader settings, std::uint64_t seed)
    : ledger_{std::move(population)},
      roster_{Seconds{settings.getLeaseSeconds()}},
      most_deaths_{settings.getQuarantineAfter()},
      random_{seed} {
  for (const Search& search : ledger_.population().all_searches())
    planners_.emplace_back(ledger_, search.id, roster_, effort_);
  find_kin();
}

void Core::find_kin() {
  kin_.clear();
  for (const Search& search : population().searches()) kin_[search.task_hash].push_back(&search);
}

Record<Summary> Core::summary(SearchId id) const {
  const Planner& planner = planners_.at(id - 1);
  return summarize(planner.search()).with([&](Summary::Builder summary) {
    summary.setSeconds(planner.seconds());
    if (summary.getReason().size() == 0 && planner.waits_its_turn())
      summary.setReason("its devices are busy with other searches");
  });
}

void Core::measure(MetricsPage& page, Instant now) const {
  measure_fleet(page, roster_, now);
  meter_.measure(page, roster_);
  for (const Search& search : population().searches())
    measure_search(page, planners_[search.id - 1], roster_);
}

void Core::describe(Overview::Builder overview) const {
  std::vector<Record<Summary>> summaries;
  std::map<std::string, std::set<std::string>> fingerprints;  // In use, by class.
  for (const Search& search : population().searches()) {
    summaries.push_back(summary(search.id));
    if (search.is_active() && !search.seats.empty())
      fingerprints[search.device_class].insert(str(search.device().getFingerprint()));
  }
  fill(overview.initSearches(summaries.size()), summaries);
  overview.setFleet(*fleet(true));
  for (WorkerReport::Builder worker : overview.getFleet().getMembers()) {
    const WorkerReport::Reader known = worker.asReader();
    const std::set<std::string>& used = fingerprints[str(known.getDeviceClass())];
    if (known.getReason().size() > 0 || used.empty() || used.contains(str(known.getFingerprint())))
      continue;
    worker.setReason(fmt::format("no search uses its fingerprint: {}", known.getFingerprint()));
  }
}

const Record<Task>* Core::task_with_hash(const std::string& hash) const {
  const auto kin = kin_.find(hash);
  return kin == kin_.end() ? nullptr : &kin->second.front()->task;
}

void Core::hear(const std::string& peer, ToBroker::Reader message, Instant now) {
  const auto accept = [&](SearchId id) {
    send(peer, [&](FromBroker::Builder reply) { reply.setAccepted(id); });
  };
  switch (message.which()) {
    case ToBroker::OFFER:
      return hear_offer(peer, message.getOffer(), now);
    case ToBroker::RESULT:
      return hear_result(peer, message.getResult(), now);
    case ToBroker::GOODBYE:
      return roster_.dismiss(peer);
    case ToBroker::SUBMIT:
      return accept(submit(message.getSubmit()));
    case ToBroker::STEER:
      steer(message.getSteer());
      return accept(message.getSteer().getSearch());
    case ToBroker::CONTROL:
      control(message.getControl());
      return accept(message.getControl().getSearch());
    case ToBroker::ERRAND:
      return hear_errand(peer, message.getErrand());
    case ToBroker::OVERVIEW:
      return send(peer, [&](FromBroker::Builder reply) { describe(reply.initOverview()); });
    default:
      throw InputError{
          "this broker does not know that request; run the same version on both sides"};
  }
}

void Core::hear_offer(const std::string& peer, Offer::Reader offer, Instant now) {
  const Roster::Worker& worker = roster_.hear(peer, offer, now);
  if (worker.vitals.is_new(offer.getCanary())) hear_canary(peer, worker);
  send(peer, [&](FromBroker::Builder reply) {
    Renewal::Builder renewal = reply.initRenewed();
    renewal.setLeaseSeconds(roster_.lease().count());
    renewal.setGoodCanary(worker.vitals.last_good());
    renewal.setDoubted(worker.vitals.is_doubted());
  });
}

void Core::hear_canary(const std::string& peer, const Roster::Worker& worker) {
  const bool was_benched = worker.vitals.is_benched();
  const capnp::Text::Reader name = worker.offer->getWorker();
  if (roster_.read_canary(peer)) {
    tell(fmt::format("worker {} is benched, since {}", name, worker.vitals.complaint()));
    const auto withdrawal = Record<Withdrawal>::build([&](Withdrawal::Builder built) {
      built.setWorker(name);
      built.setSinceCanary(worker.vitals.last_good());
    });
    for (Planner& planner : planners_) {
      if (view(worker.offer->getDevice().getDeviceClass()) == planner.search().device_class)
        tell(planner.withdraw(*withdrawal));
    }
  } else if (was_benched && !worker.vitals.is_benched()) {
    tell(fmt::format("worker {} reads its canary well again, and is back at work", name));
  }
}

void Core::hear_errand(const std::string& peer, Errand::Reader errand) {
  const Search& search = planner_of(errand.getSearch()).search();
  const bool can_be_done = std::ranges::any_of(roster_.workers(), [&](const auto& entry) {
    return entry.second.measures() && is_of_class(entry.second.offer->getDevice(), search);
  });
  if (!can_be_done) {
    throw InputError{"no worker offers {} to judge that kernel; start one with `cultivar worker`",
                     search.device_class};
  }
  errands_.add(peer, search, errand, random_());
}

void Core::hear_result(const std::string& peer, Result::Reader result, Instant now) {
  const std::optional<Roster::Lease> lease = roster_.release(peer, str(result.getJob()));
  if (lease) meter_.note(*lease, result, now);
  if (const auto client = errands_.finish(str(result.getJob()))) {
    send(*client, [&](FromBroker::Builder reply) { reply.setErrand(result); });
  } else if (result.getSearch() >= 1 && result.getSearch() <= planners_.size()) {
    weigh_result(peer, result, lease.has_value(), now);
  }
  send(peer, [&](FromBroker::Builder reply) { reply.setAcknowledged(result.getJob()); });
}

void Core::weigh_result(const std::string& peer, Result::Reader result, bool leased, Instant now) {
  Planner& planner = planners_[result.getSearch() - 1];
  const Search& search = planner.search();
  const Roster::Worker* worker = roster_.find(peer);
  const Roster::Loss loss{str(result.getJob()), search.id, false};
  if (worker != nullptr && result.isEvaluation()) {
    if (!worker->vitals.trusts(result.getEvaluation())) return tell(planner.lose(loss, 0));
    dispatcher_.note_cost(*worker, search.id, Seconds{result.getEvaluation().getJudgeSeconds()});
  }
  if (const auto fault = result.isEvaluation() ? hidden_fault(search, result) : std::nullopt)
    return weigh_result(peer, **fault, leased, now);
  if (leased && result.isFault() && is_workers_own(peer, search, result, now))
    return tell(planner.lose(loss, 0));
  tell(planner.accept(result, leased, now));
}

bool Core::is_workers_own(const std::string& peer, const Search& search, Result::Reader result,
                          Instant now) {
  const Roster::Worker& worker = *roster_.find(peer);
  const Fault::Reader fault = result.getFault();
  const bool proposes = search.open_questions.contains(str(result.getJob()));
  if (!proposes && worker.vitals.is_benched()) return true;
  const Seconds rest = fault.getPermanent() ? kRestFromLack : kRestFromFault;
  const bool has_worked = proposes ? !search.answers.empty() : !search.seats.empty();
  // A passing fault is tried again elsewhere too, but it still counts against its job.
  if (!roster_.pass_over(peer, search, proposes, now + rest, has_worked ? SIZE_MAX : kMostTried) ||
      !fault.getPermanent()) {
    return false;
  }
  tell(fmt::format("{} goes to other workers than {}: {}", search.task->getName(),
                   worker.offer->getWorker(), fault.getReason()));
  return true;
}

SearchId Core::submit(Submission::Reader submission) {
  const Search* known = check_submission(population(), submission);
  const auto id = static_cast<SearchId>(known != nullptr ? known->id : planners_.size() + 1);
  if (known == nullptr || known->seats.empty()) {
    open_search(ledger_, id, submission, static_cast<std::uint32_t>(random_()));
    find_kin();
  }
  if (known == nullptr) planners_.emplace_back(ledger_, id, roster_, effort_);
  planners_[id - 1].adopt(submission);
  roster_.forget_unfitness(id);
  return id;
}

Planner& Core::planner_of(SearchId id) {
  if (id >= 1 && id <= planners_.size() && !population().search(id).is_removed)
    return planners_[id - 1];
  throw InputError{"there is no search {}; `cultivar status` lists them", id};
}

void Core::steer(Steering::Reader steering) { planner_of(steering.getSearch()).steer(steering); }

void Core::control(Control::Reader control) {
  const SearchId id = control.getSearch();
  Planner& planner = planner_of(id);
  planner.control(control);
  roster_.forget_unfitness(id);
  if (!population().search(id).is_removed) return;
  // What the planner has worked out about the search goes with it.
  std::destroy_at(&planner);
  std::construct_at(&planner, ledger_, id, roster_, effort_);
  find_kin();
  for (const std::string& client : errands_.cancel(id)) {
    send(client, [&](FromBroker::Builder reply) {
      reply.initErrand().initFault().setReason("its search has been removed");
    });
  }
}

void Core::stop(SearchId id, const std::string& reason) { planner_of(id).stop(reason); }

void Core::excuse(Instant now) {
  roster_.excuse(now);
  settled_ = now;
}

Actions Core::settle(Instant now, Seconds busy) {
  const bool ticks = !settled_ || now - ticked_ >= kTick;
  if (ticks) {
    ticked_ = now;
    for (const std::string& name : roster_.expire(now))
      tell(fmt::format("worker {} has gone silent; its jobs go to others", name));
  }
  take_losses();
  const bool fleet_changed = roster_.take_census();
  if (fleet_changed) dispatcher_.forget_departed();

  const Seconds elapsed = now - std::exchange(settled_, now).value_or(now);
  effort_.earn(std::max(elapsed - busy, Seconds{0}));
  for (Planner& planner : planners_) {
    planner.pass_time(elapsed);
    if (!ticks && !fleet_changed) continue;
    if (fleet_changed && planner.is_active()) roster_.give_second_chances(planner.search());
    planner.stir();
    tell(planner.follow_fleet(now));
  }

  // What a search leaves may set another going.
  for (bool has_ended = true; std::exchange(has_ended, false);) {
    dispatcher_.share_out();
    for (Planner& planner : planners_) {
      if (!planner.is_active() || !planner.is_stirred()) continue;
      planner.review(kin_.at(planner.search().task_hash));
      tell(planner.news_of_models());
      has_ended |= !planner.is_active();
    }
  }
  dispatcher_.dispatch(now, [&](const std::string& peer, Job::Reader job) {
    send(peer, [&](FromBroker::Builder message) {
      message.setJob(job);
      if (job.isEvaluate()) return;
      message.getJob().setStartBy(roster_.find(peer)->offer->getClock() +
                                  roster_.roll_call().count());
    });
  });
  actions_.batch = ledger_.take_batch();
  return std::exchange(actions_, {});
}

void Core::take_losses() {
  for (const Roster::Loss& loss : roster_.take_losses()) {
    // Nothing counts an errand's losses, so it gets no second worker to kill.
    if (const auto client = loss.worker_died ? errands_.finish(loss.job) : std::nullopt) {
      send(*client, [&](FromBroker::Builder reply) {
        reply.initErrand().initFault().setReason("the worker that held it died; try again");
      });
    } else if (loss.search >= 1 && loss.search <= planners_.size()) {
      tell(planners_[loss.search - 1].lose(loss, most_deaths_));
    }
  }
}

void Core::tell(std::optional<std::string> news) {
  if (news) actions_.notes.push_back(std::move(*news));
}

void Core::send(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill) {
  actions_.messages.push_back({peer, Record<FromBroker>::build(fill)});
}

}  // namespace cultivar
