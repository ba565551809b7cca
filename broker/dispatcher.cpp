#include "broker/dispatcher.h"

#include <algorithm>
#include <queue>

#include "broker/pools.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr double kLongestSliceSeconds = 30;
/// A young search's time slices are shorter, so that each search has had this many by any time.
constexpr double kFewestSlices = 4;
/// What a search's job is taken to cost until one is done, and how fast that follows the latest.
constexpr double kFirstJobSeconds = 1;
constexpr double kFollowing = 0.1;

/// Urgent work may put a search so far ahead of its share.
constexpr double kLongestLeadSeconds = 60;

double weight_of(const LiveSearch& live) {
  return live.scheduler().budget().share().weight * live.search().settings().getPriority();
}

/// Whether its reference or a starting kernel still waits for its first time or title.
bool is_opening(const Search& search) {
  return search.seats.empty() ||
         (search.champions.empty() && search.members.size() == search.starts.size());
}

}  // namespace

void Dispatcher::share_out() {
  const std::vector<Share> shares = shares_of(population_.all_searches());
  for (std::size_t i = 0; i < shares.size(); ++i)
    searches_[i].scheduler().budget().set_share(shares[i]);
  given_since_sharing_ = 0;
}

void Dispatcher::dispatch(Instant now, Actions& actions) {
  fill_slots(true, now, actions);
  fill_slots(false, now, actions);
  for (auto& [kind, queue] : queues_) queue.order.reset();
}

void Dispatcher::fill_slots(bool proposes, Instant now, Actions& actions) {
  using Peer = std::pair<const std::string, WorkerState>;
  const auto has_room = [&](const Peer* each) {
    return proposes ? each->second.can_propose() : each->second.can_evaluate();
  };
  const auto is_busier = [&](const Peer* first, const Peer* second) {
    const auto load = proposes ? &WorkerState::proposing : &WorkerState::evaluating;
    return std::tie(first->second.*load, first->first) >
           std::tie(second->second.*load, second->first);
  };
  std::priority_queue<const Peer*, std::vector<const Peer*>, decltype(is_busier)> idlest{is_busier};
  for (const Peer& each : fleet_.registry.workers()) {
    if (has_room(&each)) idlest.push(&each);
  }

  while (!idlest.empty()) {
    const Peer* next = idlest.top();
    const auto& [peer, worker] = *next;
    idlest.pop();
    FairQueue* calls = proposes ? &queue_of(join(worker.models, "\n")) : nullptr;
    const std::optional<Record<Job>> job =
        proposes ? next_in_turn(*calls, worker, Demand::model_call, now)
                 : evaluation_for(peer, worker, now);
    if (!job) continue;
    LiveSearch& live = searches_[(*job)->getSearch() - 1];
    fleet_.leases.grant(*fleet_.registry.find(peer), **job,
                        live.scheduler().is_suspect(str((*job)->getId())), now);
    const double start_by = worker.offer->getClock() + roll_call(fleet_.lease).count();
    actions.send(peer, [&](FromBroker::Builder message) {
      message.setJob(**job);
      if (proposes) message.getJob().setStartBy(start_by);
    });
    ++given_since_sharing_;
    if (proposes) charge(*calls, live.search().id, 1);
    if (proposes && live.scheduler().budget().share().usd > 0 &&
        live.search().plan->getPool().size() > 0)
      share_out();
    if (has_room(next)) idlest.push(next);
  }
}

std::optional<Record<Job>> Dispatcher::evaluation_for(const std::string& peer,
                                                      const WorkerState& worker, Instant now) {
  const auto can_check = [&](SearchId id) {
    return is_of_class(worker.offer->getDevice(), population_.search(id));
  };
  if (auto check = adhoc_checks_.next(can_check, fleet_)) return check;
  if (auto urgent = urgent_evaluation_for(worker, now)) return urgent;

  FairQueue& queue = queue_of(worker.device);
  if (const auto slice = slices_.find(peer); slice != slices_.end()) {
    const SearchId id = slice->second.search;
    auto job = suits(worker.offer->getDevice(), population_.search(id))
                   ? ask(id, worker, Demand::evaluation, now)
                   : std::nullopt;
    if (!job) charge(queue, id, -job_seconds(id) * slice->second.jobs_left);
    if (!job || --slice->second.jobs_left == 0) slices_.erase(slice);
    if (job) return job;
  }
  auto job = next_in_turn(queue, worker, Demand::evaluation, now, queue.opening_lead <= 0);
  if (!job && queue.opening_lead > 0) job = next_in_turn(queue, worker, Demand::evaluation, now);
  if (!job) return std::nullopt;
  const SearchId id = (*job)->getSearch();
  const unsigned length = slice_length(id, worker);
  charge(queue, id, job_seconds(id) * length);
  if (length > 1) slices_[peer] = {id, length - 1};
  return job;
}

std::optional<Record<Job>> Dispatcher::urgent_evaluation_for(const WorkerState& worker,
                                                             Instant now) {
  if (searches_.size() == 1) return std::nullopt;  // Its own sources are in that order.
  // No turns are charged there, so the oldest search goes first, and its jobs go out together.
  auto job =
      next_in_turn(queue_of("urgent\n" + worker.device), worker, Demand::urgent_evaluation, now);
  if (job) charge(queue_of(worker.device), (*job)->getSearch(), job_seconds((*job)->getSearch()));
  return job;
}

std::optional<Record<Job>> Dispatcher::next_in_turn(FairQueue& queue, const WorkerState& worker,
                                                    Demand demand, Instant now, bool opens_any) {
  const bool proposes = demand == Demand::model_call;
  if (!queue.order) {
    queue.order.emplace();
    for (std::size_t i = 0; i < searches_.size(); ++i) {
      const Search& search = searches_[i].search();
      // A search that has had nothing to ask for saves up no turns.
      queue.turns[i] = std::max(queue.turns[i], queue.present);
      if (queue.dry_at[i] != searches_[i].scheduler().version() && search.is_active() &&
          (proposes || suits(worker.offer->getDevice(), search))) {
        queue.order->emplace(queue.turns[i], search.id);
      }
    }
  }
  for (auto next = queue.order->begin(); next != queue.order->end();) {
    const auto [turn, id] = *next;
    if (!opens_any && searches_[id - 1].placement().is_unreached()) {
      ++next;
      continue;
    }
    if (auto job = ask(id, worker, demand, now)) {
      queue.present = std::max(queue.present, queue.order->begin()->first);
      return job;
    }
    // It may have something for a worker that is less particular.
    if (worker.suspects > 0 || worker.is_unfit(id, proposes)) {
      ++next;
      continue;
    }
    queue.dry_at[id - 1] = searches_[id - 1].scheduler().version();
    next = queue.order->erase(next);
  }
  return std::nullopt;
}

std::optional<Record<Job>> Dispatcher::ask(SearchId id, const WorkerState& worker, Demand demand,
                                           Instant now) {
  const bool proposes = demand == Demand::model_call;
  LiveSearch& live = searches_[id - 1];
  if (!live.search().is_active() || worker.is_unfit(id, proposes)) return std::nullopt;
  if (demand == Demand::urgent_evaluation) {
    const FairQueue& queue = queue_of(worker.device);
    if ((queue.turns[id - 1] - queue.present) * weight_of(live) > kLongestLeadSeconds)
      return std::nullopt;
  }
  if (given_since_sharing_ > 0 &&
      static_cast<double>(given_since_sharing_) >= live.scheduler().budget().share().holds_for) {
    share_out();
  }
  return live.scheduler().next_job({now, worker.suspects == 0, proposes ? &worker.models : nullptr,
                                    demand == Demand::urgent_evaluation});
}

Dispatcher::FairQueue& Dispatcher::queue_of(const std::string& kind) {
  FairQueue& queue = queues_[kind];
  queue.turns.resize(searches_.size());
  queue.dry_at.resize(searches_.size());
  return queue;
}

void Dispatcher::charge(FairQueue& queue, SearchId id, double cost) {
  const LiveSearch& live = searches_[id - 1];
  double& turn = queue.turns[id - 1];
  const bool is_queued = queue.order && queue.order->erase({turn, id}) > 0;
  queue.opening_lead =
      std::max(queue.opening_lead + (is_opening(live.search()) ? cost : -cost), 0.0);
  turn += cost / weight_of(live);
  if (is_queued) queue.order->emplace(turn, id);
}

void Dispatcher::note_cost(const WorkerState& worker, SearchId search, Seconds taken) {
  if (!std::isnormal(taken.count()) || taken.count() < 0) return;
  charge(queue_of(worker.device), search, taken.count() - job_seconds(search));
  double& usual = job_seconds_.try_emplace(search, taken.count()).first->second;
  usual += kFollowing * (taken.count() - usual);
}

double Dispatcher::job_seconds(SearchId id) const {
  const auto known = job_seconds_.find(id);
  return known == job_seconds_.end() ? kFirstJobSeconds : known->second;
}

unsigned Dispatcher::slice_length(SearchId id, const WorkerState& worker) const {
  if (!job_seconds_.contains(id)) return 1;
  const double devices_each = static_cast<double>(fleet_.groups.at(worker.device).measuring) /
                              static_cast<double>(searches_.size());
  const double seconds =
      std::min(kLongestSliceSeconds, searches_[id - 1].seconds() * devices_each / kFewestSlices);
  return static_cast<unsigned>(std::clamp(seconds / job_seconds(id), 1.0, 1e3));
}

void Dispatcher::forget_departed() {
  std::erase_if(slices_,
                [&](const auto& entry) { return fleet_.registry.find(entry.first) == nullptr; });
}

}  // namespace cultivar
