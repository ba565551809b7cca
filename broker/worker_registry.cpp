#include "broker/worker_registry.h"

#include <algorithm>
#include <ranges>

#include "protocol/fields.h"
#include "search/fleet_view.h"
#include "support/statistics.h"

namespace cultivar {

WorkerState* WorkerRegistry::find(const std::string& peer) {
  const auto worker = workers_.find(peer);
  return worker == workers_.end() ? nullptr : &worker->second;
}

const WorkerState& WorkerRegistry::hear(const std::string& peer, Offer::Reader offer, Instant now) {
  const auto has_its_name = [&](const WorkerState& other) {
    return other.offer->getWorker() == offer.getWorker() && now - other.heard < roll_call(lease_);
  };
  if (!workers_.contains(peer) &&
      std::ranges::any_of(workers_ | std::views::values, has_its_name)) {
    throw InputError{"another worker is named {}; give this one a --name of its own",
                     offer.getWorker()};
  }
  WorkerState& worker = workers_[peer];
  if (worker.offer->hasWorker() && offer.getStuckJudges() > worker.offer->getStuckJudges())
    totals_.stuck_judges += offer.getStuckJudges() - worker.offer->getStuckJudges();
  const Device::Reader device = offer.getDevice();
  const auto before = std::tuple{std::move(worker.device), std::move(worker.models),
                                 worker.measures(), worker.offer->getDraining()};
  worker.offer = Record<Offer>{offer};
  worker.device = fmt::format("{} {} {}", static_cast<int>(device.getTarget()),
                              device.getDeviceClass(), device.getFingerprint());
  worker.models = to_strings(offer.getModels());
  worker.heard = now;
  has_changed_ |= before != std::forward_as_tuple(worker.device, worker.models, worker.measures(),
                                                  offer.getDraining());
  leases_.renew(worker, now);
  return worker;
}

bool WorkerRegistry::read_canary(const std::string& peer, double logged_us) {
  WorkerState& worker = workers_.at(peer);
  Samples usual;
  for (const auto& [name, other] : workers_) {
    if (&other != &worker && !std::isnan(other.canary.best_us()) && other.device == worker.device)
      usual.push_back(other.canary.best_us());
  }
  const bool was_doubted = worker.canary.is_doubted();
  const bool is_benched =
      worker.canary.read(*worker.offer, usual.empty() ? logged_us : median(usual));
  has_changed_ |= was_doubted != worker.canary.is_doubted();
  return is_benched;
}

void WorkerRegistry::dismiss(const std::string& peer, bool died) {
  const auto worker = workers_.find(peer);
  if (worker == workers_.end()) return;
  while (!worker->second.jobs.empty()) leases_.lose(*worker->second.jobs.begin(), died);
  workers_.erase(worker);
  has_changed_ = true;
}

bool WorkerRegistry::has_fit_worker(const Search& search, bool proposes,
                                    const WorkerState* besides) const {
  const std::vector<std::string> models = to_strings(search.plan->getModels());
  return std::ranges::any_of(workers_ | std::views::values, [&](const WorkerState& worker) {
    if (&worker == besides || worker.is_unfit(search.id, proposes)) return false;
    if (!proposes) return worker.measures() && suits(worker.offer->getDevice(), search);
    return !worker.offer->getDraining() &&
           std::ranges::find_first_of(worker.models, models) != worker.models.end();
  });
}

bool WorkerRegistry::pass_over(const std::string& peer, const Search& search, bool proposes,
                               Instant until, std::size_t most) {
  WorkerState& worker = workers_.at(peer);
  const auto is_unfit = [&](const WorkerState& each) { return each.is_unfit(search.id, proposes); };
  const std::size_t passed = std::ranges::count_if(workers_ | std::views::values, is_unfit);
  if (passed >= most || !has_fit_worker(search, proposes, &worker)) return false;
  worker.unfit_for[{search.id, proposes}] = until;
  return true;
}

void WorkerRegistry::give_second_chances(const Search& search) {
  if (!has_fit_worker(search, false, nullptr) ||
      (search.has_models() && !has_fit_worker(search, true, nullptr))) {
    forget_unfitness(search.id);
  }
}

void WorkerRegistry::forget_unfitness(SearchId search) {
  for (auto& [peer, worker] : workers_)
    std::erase_if(worker.unfit_for, [&](const auto& entry) { return entry.first.first == search; });
}

std::vector<std::string> WorkerRegistry::expire(Instant now) {
  const std::size_t leased = leases_.all().size();
  std::vector<std::string> silent;
  for (auto each = workers_.begin(); each != workers_.end();) {
    auto& [peer, worker] = *each++;
    std::erase_if(worker.unfit_for, [&](const auto& entry) { return now >= entry.second; });
    if (now - worker.heard <= lease_) continue;
    silent.push_back(str(worker.offer->getWorker()));
    dismiss(peer, true);
  }
  leases_.lose_all_renewed_before(now - lease_);
  totals_.expired_leases += leased - leases_.all().size();
  totals_.lost_workers += silent.size();
  return silent;
}

void WorkerRegistry::excuse(Instant now) {
  for (auto& [peer, worker] : workers_) worker.heard = now;
  leases_.renew_all(now);
}

}  // namespace cultivar
