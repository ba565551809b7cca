#include "broker/core.h"

#include <algorithm>
#include <numeric>

#include "broker/admission.h"
#include "population/summary.h"
#include "protocol/fields.h"

namespace cultivar {

Core::Core(Population population, Seconds lease, std::uint64_t seed)
    : ledger_{std::move(population)}, roster_{lease}, random_{seed} {
  for (const Search& search : ledger_.population().searches()) {
    planners_.emplace_back(ledger_, search.id, roster_);
  }
}

Record<Summary> Core::summary(SearchId id) const {
  const Planner& planner = planners_.at(id - 1);
  return summarize(planner.search()).with([&](Summary::Builder summary) {
    summary.setSeconds(planner.seconds());
  });
}

void Core::hear_offer(const std::string& peer, Offer::Reader offer, Instant now) {
  roster_.hear(peer, offer, now);
  send(peer, [&](FromBroker::Builder reply) {
    reply.initRenewed().setLeaseSeconds(roster_.lease().count());
  });
}

void Core::hear_result(const std::string& peer, Result::Reader result, Instant now) {
  const bool leased = roster_.release(peer, str(result.getJob()));
  if (const auto client = errands_.finish(str(result.getJob()))) {
    send(*client, [&](FromBroker::Builder reply) { reply.setErrand(result); });
  } else if (result.getSearch() >= 1 && result.getSearch() <= planners_.size()) {
    if (auto news = planners_[result.getSearch() - 1].accept(result, leased, now)) {
      actions_.notes.push_back(std::move(*news));
    }
  }
  send(peer, [&](FromBroker::Builder reply) { reply.setAcknowledged(result.getJob()); });
}

void Core::hear_goodbye(const std::string& peer) { roster_.dismiss(peer); }

SearchId Core::submit(Submission::Reader submission) {
  const Search* known = check_submission(population(), submission);
  const auto id = static_cast<SearchId>(known != nullptr ? known->id : planners_.size() + 1);
  if (known == nullptr || !known->reference.passed()) {
    open_search(ledger_, id, submission, static_cast<std::uint32_t>(random_()));
  }
  if (known == nullptr) planners_.emplace_back(ledger_, id, roster_);
  planners_[id - 1].adopt(submission);
  return id;
}

Planner& Core::planner_of(SearchId id) {
  if (id >= 1 && id <= planners_.size()) return planners_[id - 1];
  throw InputError{"there is no search {}; `cultivar status` lists them", id};
}

void Core::steer(Steering::Reader steering) { planner_of(steering.getSearch()).steer(steering); }

void Core::hear_errand(const std::string& peer, Errand::Reader errand) {
  errands_.add(peer, planner_of(errand.getSearch()).search(), errand, random_());
}

void Core::stop(SearchId id, const std::string& reason) {
  Planner& planner = planners_.at(id - 1);
  if (planner.is_active()) planner.stand(State::STOPPED, reason);
}

Actions Core::settle(Instant now) {
  for (const std::string& name : roster_.expire(now)) {
    actions_.notes.push_back(fmt::format("worker {} has gone silent; its jobs go to others", name));
  }
  pass_time(now);
  share_out();
  for (Planner& planner : planners_) planner.review();
  share_out();
  dispatch(now);
  actions_.batch = ledger_.take_batch();
  return std::exchange(actions_, {});
}

void Core::pass_time(Instant now) {
  const Seconds elapsed = now - std::exchange(settled_, now).value_or(now);
  for (Planner& planner : planners_) {
    // A search does not spend its time while no device could serve it.
    const bool served = std::ranges::any_of(roster_.workers(), [&](const auto& entry) {
      const Offer::Reader offer = *entry.second.offer;
      return offer.getEvaluateSlots() > 0 && suits(offer.getDevice(), planner.search());
    });
    if (served && !planner.is_starved() && planner.search().standing->getState() == State::RUNNING)
      planner.pass_time(elapsed);
  }
}

void Core::dispatch(Instant now) {
  // One job to each worker in turn, so that a few jobs spread over the devices.
  for (bool gave = true; gave;) {
    gave = false;
    for (const auto& [peer, worker] : roster_.workers()) gave |= give_job(peer, worker, now);
  }
}

void Core::share_out() {
  for (const auto& [id, share] : shares_of(population().searches())) planners_[id - 1].allow(share);
}

bool Core::give_job(const std::string& peer, const Roster::Worker& worker, Instant now) {
  if (!worker.can_propose() && !worker.can_evaluate()) return false;
  // A search that has had nothing to ask for saves up no turns.
  turns_.resize(planners_.size());
  for (double& turn : turns_) turn = std::max(turn, present_turn_);
  std::vector<std::size_t> order(planners_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return turns_[index]; });

  for (const std::size_t index : order) {
    Planner& planner = planners_[index];
    const std::optional<Record<Job>> job = job_from(planner, worker, now);
    if (!job) continue;
    roster_.grant(peer, **job, now);
    send(peer, [&](FromBroker::Builder message) { message.setJob(**job); });
    present_turn_ = turns_[index];
    turns_[index] += 1 / planner.weight();
    if (planner.search().plan->getPool().size() > 0) share_out();
    return true;
  }
  return false;
}

std::optional<Record<Job>> Core::job_from(Planner& planner, const Roster::Worker& worker,
                                          Instant now) {
  const bool measures = worker.can_evaluate() && suits(worker.offer->getDevice(), planner.search());
  std::optional<Record<Job>> job;
  if (measures) job = errands_.next(planner.search().id, roster_);
  if (job || !planner.is_active()) return job;
  if (worker.can_propose()) job = planner.next_proposal(to_strings(worker.offer->getModels()), now);
  return !job && measures ? planner.next_evaluation(now) : job;
}

void Core::send(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill) {
  actions_.messages.push_back({peer, Record<FromBroker>::build(fill)});
}

}  // namespace cultivar
