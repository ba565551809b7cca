#include "broker/core.h"

#include <algorithm>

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
  send(peer, [&](FromBroker::Builder reply) { reply.setRenewed(roster_.lease().count()); });
}

void Core::hear_result(const std::string& peer, Result::Reader result, Instant now) {
  const bool leased = roster_.release(peer, str(result.getJob()));
  if (result.getSearch() >= 1 && result.getSearch() <= planners_.size()) {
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

void Core::stop(SearchId id, const std::string& reason) {
  Planner& planner = planners_.at(id - 1);
  if (planner.is_active()) planner.stand(State::STOPPED, reason);
}

Actions Core::settle(Instant now) {
  for (const std::string& name : roster_.expire(now)) {
    actions_.notes.push_back(fmt::format("worker {} has gone silent; its jobs go to others", name));
  }
  pass_time(now);
  for (Planner& planner : planners_) planner.review();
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

bool Core::give_job(const std::string& peer, const Roster::Worker& worker, Instant now) {
  for (std::size_t asked = 0; asked < planners_.size(); ++asked) {
    const std::size_t index = (turn_ + asked) % planners_.size();
    Planner& planner = planners_[index];
    if (!planner.is_active()) continue;
    std::optional<Record<Job>> job;
    if (worker.can_propose())
      job = planner.next_proposal(to_strings(worker.offer->getModels()), now);
    if (!job && worker.can_evaluate() && suits(worker.offer->getDevice(), planner.search())) {
      job = planner.next_evaluation(now);
    }
    if (!job) continue;
    roster_.grant(peer, **job, now);
    send(peer, [&](FromBroker::Builder message) { message.setJob(**job); });
    turn_ = index + 1;
    return true;
  }
  return false;
}

void Core::send(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill) {
  actions_.messages.push_back({peer, Record<FromBroker>::build(fill)});
}

}  // namespace cultivar
