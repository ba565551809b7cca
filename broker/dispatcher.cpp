#include "broker/dispatcher.h"

#include <algorithm>
#include <queue>

#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr double kLongestStintSeconds = 30;
/// A young search's stints are shorter, so that each search has had this many by any time.
constexpr double kFewestStints = 4;
/// What a search's job is taken to cost until one is done, and how fast that follows the latest.
constexpr double kFirstJobSeconds = 1;
constexpr double kFollowing = 0.1;

}  // namespace

void Dispatcher::share_out() {
  const std::vector<Share> shares = shares_of(population_.all_searches());
  for (std::size_t i = 0; i < shares.size(); ++i) planners_[i].allow(shares[i]);
  given_since_sharing_ = 0;
}

void Dispatcher::dispatch(Instant now, const Send& send) {
  fill_slots(true, now, send);
  fill_slots(false, now, send);
  for (auto& [kind, rota] : rotas_) rota.queue.reset();
}

void Dispatcher::fill_slots(bool proposes, Instant now, const Send& send) {
  using Peer = std::pair<const std::string, Roster::Worker>;
  const auto has_room = [&](const Peer* each) {
    return proposes ? each->second.can_propose() : each->second.can_evaluate();
  };
  const auto is_busier = [&](const Peer* first, const Peer* second) {
    const auto load = proposes ? &Roster::Worker::proposing : &Roster::Worker::evaluating;
    return std::tie(first->second.*load, first->first) >
           std::tie(second->second.*load, second->first);
  };
  std::priority_queue<const Peer*, std::vector<const Peer*>, decltype(is_busier)> idlest{is_busier};
  for (const Peer& each : roster_.workers()) {
    if (has_room(&each)) idlest.push(&each);
  }

  while (!idlest.empty()) {
    const Peer* next = idlest.top();
    const auto& [peer, worker] = *next;
    idlest.pop();
    Rota* calls = proposes ? &rota_of(join(worker.models, "\n")) : nullptr;
    const std::optional<Record<Job>> job =
        proposes ? next_in_turn(*calls, worker, true, now) : evaluation_for(peer, worker, now);
    if (!job) continue;
    Planner& planner = planners_[(*job)->getSearch() - 1];
    roster_.grant(peer, **job, planner.is_suspect(str((*job)->getId())), now);
    send(peer, **job);
    planner.stir();
    ++given_since_sharing_;
    if (proposes) charge(*calls, planner.search().id, 1);
    if (proposes && planner.share().usd > 0 && planner.search().plan->getPool().size() > 0)
      share_out();
    if (has_room(next)) idlest.push(next);
  }
}

std::optional<Record<Job>> Dispatcher::evaluation_for(const std::string& peer,
                                                      const Roster::Worker& worker, Instant now) {
  const auto can_check = [&](SearchId id) {
    return is_of_class(worker.offer->getDevice(), population_.search(id));
  };
  if (auto errand = errands_.next(can_check, roster_)) return errand;

  Rota& rota = rota_of(worker.device);
  if (const auto stint = stints_.find(peer); stint != stints_.end()) {
    const SearchId id = stint->second.search;
    auto job = suits(worker.offer->getDevice(), population_.search(id))
                   ? ask(id, worker, false, now)
                   : std::nullopt;
    if (!job) charge(rota, id, -job_seconds(id) * stint->second.jobs_left);
    if (!job || --stint->second.jobs_left == 0) stints_.erase(stint);
    if (job) return job;
  }
  auto job = next_in_turn(rota, worker, false, now, rota.opening_lead <= 0);
  if (!job && rota.opening_lead > 0) job = next_in_turn(rota, worker, false, now);
  if (!job) return std::nullopt;
  const SearchId id = (*job)->getSearch();
  const unsigned length = stint_length(id, worker);
  charge(rota, id, job_seconds(id) * length);
  if (length > 1) stints_[peer] = {id, length - 1};
  return job;
}

std::optional<Record<Job>> Dispatcher::next_in_turn(Rota& rota, const Roster::Worker& worker,
                                                    bool proposes, Instant now, bool opens_any) {
  if (!rota.queue) {
    rota.queue.emplace();
    for (std::size_t i = 0; i < planners_.size(); ++i) {
      const Search& search = planners_[i].search();
      // A search that has had nothing to ask for saves up no turns.
      rota.turns[i] = std::max(rota.turns[i], rota.present);
      if (rota.dry_at[i] != planners_[i].stirs() && search.is_active() &&
          (proposes || suits(worker.offer->getDevice(), search))) {
        rota.queue->emplace(rota.turns[i], search.id);
      }
    }
  }
  for (auto next = rota.queue->begin(); next != rota.queue->end();) {
    const auto [turn, id] = *next;
    if (!opens_any && planners_[id - 1].is_unreached()) {
      ++next;
      continue;
    }
    if (auto job = ask(id, worker, proposes, now)) {
      rota.present = std::max(rota.present, rota.queue->begin()->first);
      return job;
    }
    // It may have something for a worker that is less particular.
    if (worker.suspects > 0 || worker.is_unfit(id, proposes)) {
      ++next;
      continue;
    }
    rota.dry_at[id - 1] = planners_[id - 1].stirs();
    next = rota.queue->erase(next);
  }
  return std::nullopt;
}

std::optional<Record<Job>> Dispatcher::ask(SearchId id, const Roster::Worker& worker, bool proposes,
                                           Instant now) {
  Planner& planner = planners_[id - 1];
  if (!planner.is_active() || worker.is_unfit(id, proposes)) return std::nullopt;
  if (given_since_sharing_ > 0 &&
      static_cast<double>(given_since_sharing_) >= planner.share().holds_for) {
    share_out();
  }
  const Planner::Opening opening{now, worker.suspects == 0};
  return proposes ? planner.next_proposal(worker.models, opening)
                  : planner.next_evaluation(opening);
}

Dispatcher::Rota& Dispatcher::rota_of(const std::string& kind) {
  Rota& rota = rotas_[kind];
  rota.turns.resize(planners_.size());
  rota.dry_at.resize(planners_.size());
  return rota;
}

void Dispatcher::charge(Rota& rota, SearchId id, double cost) {
  const Planner& planner = planners_[id - 1];
  double& turn = rota.turns[id - 1];
  const bool is_queued = rota.queue && rota.queue->erase({turn, id}) > 0;
  rota.opening_lead = std::max(rota.opening_lead + (planner.is_opening() ? cost : -cost), 0.0);
  turn += cost / (planner.share().weight * planner.search().settings().getPriority());
  if (is_queued) rota.queue->emplace(turn, id);
}

void Dispatcher::note_cost(const Roster::Worker& worker, SearchId search, Seconds taken) {
  if (!std::isnormal(taken.count()) || taken.count() < 0) return;
  charge(rota_of(worker.device), search, taken.count() - job_seconds(search));
  double& usual = job_seconds_.try_emplace(search, taken.count()).first->second;
  usual += kFollowing * (taken.count() - usual);
}

double Dispatcher::job_seconds(SearchId id) const {
  const auto known = job_seconds_.find(id);
  return known == job_seconds_.end() ? kFirstJobSeconds : known->second;
}

unsigned Dispatcher::stint_length(SearchId id, const Roster::Worker& worker) const {
  if (!job_seconds_.contains(id)) return 1;
  const double devices_each = static_cast<double>(roster_.groups().at(worker.device).measuring) /
                              static_cast<double>(planners_.size());
  const double seconds =
      std::min(kLongestStintSeconds, planners_[id - 1].seconds() * devices_each / kFewestStints);
  return static_cast<unsigned>(std::clamp(seconds / job_seconds(id), 1.0, 1e3));
}

void Dispatcher::forget_departed() {
  std::erase_if(stints_, [&](const auto& entry) { return roster_.find(entry.first) == nullptr; });
}

}  // namespace cultivar
