#include "broker/roster.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "broker/device_class.h"
#include "protocol/fields.h"
#include "support/statistics.h"
#include "support/text.h"

namespace cultivar {
namespace {

void describe_worker(WorkerReport::Builder report, const Roster::Worker& worker) {
  const Offer::Reader offer = *worker.offer;
  report.setName(offer.getWorker());
  report.setState(worker.health());
  report.setReason(worker.vitals.complaint());
  if (worker.vitals.complaint().empty() && offer.getStuckJudges() > 0) {
    report.setReason(fmt::format("it has replaced {}; check its device",
                                 counted(offer.getStuckJudges(), "stuck judge")));
  }
  report.setDeviceClass(offer.getDevice().getDeviceClass());
  report.setFingerprint(offer.getDevice().getFingerprint());
  report.setModels(offer.getModels());
  report.setJobs(worker.jobs.size());
  report.setCanaryUs(offer.getCanary().getLatencyUs());
}

}  // namespace

bool Roster::Worker::measures() const {
  return offer->getEvaluateSlots() > 0 && !offer->getDraining() && !vitals.is_doubted();
}

WorkerReport::Health Roster::Worker::health() const {
  using Health = WorkerReport::Health;
  if (vitals.is_doubted()) return vitals.is_benched() ? Health::BENCHED : Health::DOUBTED;
  return offer->getDraining() ? Health::DRAINING : Health::SERVING;
}

const Roster::Worker* Roster::find(const std::string& peer) const {
  const auto worker = workers_.find(peer);
  return worker == workers_.end() ? nullptr : &worker->second;
}

bool Roster::leases_any(const std::string& job_prefix) const {
  const auto lease = leases_.lower_bound(job_prefix);
  return lease != leases_.end() && lease->first.starts_with(job_prefix);
}

Record<Fleet> Roster::describe(bool with_members) const {
  return Record<Fleet>::build([&](Fleet::Builder fleet) {
    fleet.setWorkers(workers_.size());
    fleet.setExpiredLeases(expired_);
    auto members = fleet.initMembers(with_members ? workers_.size() : 0);
    for (unsigned i = 0; const auto& [peer, worker] : workers_) {
      fleet.setEvaluateJobs(fleet.getEvaluateJobs() + worker.evaluating);
      fleet.setProposeJobs(fleet.getProposeJobs() + worker.proposing);
      fleet.setBenched(fleet.getBenched() + (worker.vitals.is_benched() ? 1 : 0));
      if (with_members) describe_worker(members[i++], worker);
    }
  });
}

bool Roster::take_census() {
  if (!std::exchange(has_changed_, false)) return false;
  groups_.clear();
  models_.clear();
  for (const auto& [peer, worker] : workers_) {
    if (worker.offer->getDraining()) continue;
    models_.insert(worker.models.begin(), worker.models.end());
    if (worker.offer->getEvaluateSlots() == 0) continue;
    const auto [group, is_new] = groups_.try_emplace(worker.device);
    if (is_new) group->second.device = Record<Device>{worker.offer->getDevice()};
    ++(worker.measures() ? group->second.measuring : group->second.doubted);
  }
  return true;
}

Roster::Group Roster::devices_for(const Search& search) const {
  Group all;
  for (const auto& [name, group] : groups_) {
    if (!suits(*group.device, search)) continue;
    all.measuring += group.measuring;
    all.doubted += group.doubted;
  }
  return all;
}

std::string Roster::classes() const {
  std::set<std::string> names;
  for (const auto& [name, group] : groups_) names.insert(str(group.device->getDeviceClass()));
  return fmt::format("{}", fmt::join(names, ", "));
}

const Roster::Worker& Roster::hear(const std::string& peer, Offer::Reader offer, Instant now) {
  const auto has_its_name = [&](const Worker& other) {
    return other.offer->getWorker() == offer.getWorker() && now - other.heard < roll_call();
  };
  if (!workers_.contains(peer) &&
      std::ranges::any_of(workers_ | std::views::values, has_its_name)) {
    throw InputError{"another worker is named {}; give this one a --name of its own",
                     offer.getWorker()};
  }
  Worker& worker = workers_[peer];
  if (worker.offer->hasWorker() && offer.getStuckJudges() > worker.offer->getStuckJudges())
    stuck_judges_ += offer.getStuckJudges() - worker.offer->getStuckJudges();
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

  std::set<std::string_view> listed;
  for (const Offer::Held::Reader held : offer.getHolding()) {
    // Whatever a benched worker measures will be thrown away.
    if (worker.vitals.is_benched() && !held.getProposes()) continue;
    const std::string job{*listed.insert(view(held.getJob())).first};
    if (!is_leased(job)) add(job, {&worker, held.getSearch(), held.getProposes(), now});
    if (Lease& lease = leases_.at(job); lease.worker == &worker) {
      lease.renewed = now;
      lease.listed = true;
    }
  }
  for (auto job = worker.jobs.begin(); job != worker.jobs.end();) {
    const std::string& id = *job++;
    if (!listed.contains(id) && leases_.at(id).listed) lose(id);
  }
  return worker;
}

bool Roster::read_canary(const std::string& peer) {
  Worker& worker = workers_.at(peer);
  Samples usual;
  for (const auto& [name, other] : workers_) {
    if (&other != &worker && !std::isnan(other.vitals.best_us()) && other.device == worker.device)
      usual.push_back(other.vitals.best_us());
  }
  const bool was_doubted = worker.vitals.is_doubted();
  const bool is_benched = worker.vitals.read(*worker.offer, usual.empty() ? NAN : median(usual));
  has_changed_ |= was_doubted != worker.vitals.is_doubted();
  return is_benched;
}

void Roster::grant(const std::string& peer, Job::Reader job, bool is_suspect, Instant now) {
  Worker& worker = workers_.at(peer);
  const capnp::Text::Reader served_by =
      job.isPropose() ? job.getPropose().getModel() : worker.offer->getDevice().getDeviceClass();
  add(str(job.getId()),
      {&worker, job.getSearch(), job.isPropose(), now, str(served_by), is_suspect, now});
}

std::optional<Roster::Lease> Roster::release(const std::string& peer, const std::string& job) {
  const auto lease = leases_.find(job);
  if (lease == leases_.end() || lease->second.worker != find(peer)) return std::nullopt;
  Lease released = lease->second;
  remove(lease);
  return released;
}

void Roster::dismiss(const std::string& peer, bool died) {
  const auto worker = workers_.find(peer);
  if (worker == workers_.end()) return;
  while (!worker->second.jobs.empty()) lose(*worker->second.jobs.begin(), died);
  workers_.erase(worker);
  has_changed_ = true;
}

bool Roster::has_fit_worker(const Search& search, bool proposes, const Worker* besides) const {
  const std::vector<std::string> models = to_strings(search.plan->getModels());
  return std::ranges::any_of(workers_ | std::views::values, [&](const Worker& worker) {
    if (&worker == besides || worker.is_unfit(search.id, proposes)) return false;
    if (!proposes) return worker.measures() && suits(worker.offer->getDevice(), search);
    return !worker.offer->getDraining() &&
           std::ranges::find_first_of(worker.models, models) != worker.models.end();
  });
}

bool Roster::pass_over(const std::string& peer, const Search& search, bool proposes, Instant until,
                       std::size_t most) {
  Worker& worker = workers_.at(peer);
  const auto is_unfit = [&](const Worker& each) { return each.is_unfit(search.id, proposes); };
  const std::size_t passed = std::ranges::count_if(workers_ | std::views::values, is_unfit);
  if (passed >= most || !has_fit_worker(search, proposes, &worker)) return false;
  worker.unfit_for[{search.id, proposes}] = until;
  return true;
}

void Roster::give_second_chances(const Search& search) {
  if (!has_fit_worker(search, false, nullptr) ||
      (search.plan->getModels().size() > 0 && !has_fit_worker(search, true, nullptr))) {
    forget_unfitness(search.id);
  }
}

void Roster::forget_unfitness(SearchId search) {
  for (auto& [peer, worker] : workers_)
    std::erase_if(worker.unfit_for, [&](const auto& entry) { return entry.first.first == search; });
}

std::vector<std::string> Roster::expire(Instant now) {
  const std::size_t leased = leases_.size();
  std::vector<std::string> silent;
  for (auto each = workers_.begin(); each != workers_.end();) {
    auto& [peer, worker] = *each++;
    std::erase_if(worker.unfit_for, [&](const auto& entry) { return now >= entry.second; });
    if (now - worker.heard <= lease_) continue;
    silent.push_back(str(worker.offer->getWorker()));
    dismiss(peer, true);
  }
  for (auto each = leases_.begin(); each != leases_.end();) {
    const auto& [job, lease] = *each++;
    if (now - lease.renewed > lease_) lose(job);
  }
  expired_ += leased - leases_.size();
  lost_workers_ += silent.size();
  return silent;
}

void Roster::excuse(Instant now) {
  for (auto& [peer, worker] : workers_) worker.heard = now;
  for (auto& [job, lease] : leases_) lease.renewed = now;
}

void Roster::add(const std::string& job, Lease lease) {
  if (!leases_.emplace(job, lease).second) return;
  lease.worker->jobs.insert(job);
  ++(lease.proposes ? lease.worker->proposing : lease.worker->evaluating);
  lease.worker->suspects += lease.is_suspect ? 1 : 0;
}

void Roster::remove(std::map<std::string, Lease>::iterator lease) {
  Worker& worker = *lease->second.worker;
  --(lease->second.proposes ? worker.proposing : worker.evaluating);
  worker.suspects -= lease->second.is_suspect ? 1 : 0;
  worker.jobs.erase(lease->first);
  leases_.erase(lease);
}

void Roster::lose(const std::string& job, bool worker_died) {
  const auto lease = leases_.find(job);
  losses_.push_back({job, lease->second.search, worker_died});
  remove(lease);
}

bool is_of_class(Device::Reader device, const Search& search) {
  const std::string_view own = view(device.getDeviceClass());
  const std::string& wanted = search.device_class;
  return device.getTarget() == search.target &&
         (search.seats.empty() ? admits_class(wanted, own) : own == wanted);
}

bool suits(Device::Reader device, const Search& search) {
  return is_of_class(device, search) &&
         (search.seats.empty() || device.getFingerprint() == search.device().getFingerprint());
}

}  // namespace cultivar
