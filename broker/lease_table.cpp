#include "broker/lease_table.h"

#include "protocol/fields.h"

namespace cultivar {

void LeaseTable::grant(WorkerState& worker, Job::Reader job, bool is_suspect, Instant now) {
  const capnp::Text::Reader served_by =
      job.isPropose() ? job.getPropose().getModel() : worker.offer->getDevice().getDeviceClass();
  add(str(job.getId()),
      {&worker, job.getSearch(), job.isPropose(), now, str(served_by), is_suspect, now});
}

void LeaseTable::renew(WorkerState& worker, Instant now) {
  std::set<std::string_view> listed;
  for (const Offer::Held::Reader held : worker.offer->getHolding()) {
    // Whatever a benched worker measures will be thrown away.
    if (worker.canary.is_benched() && !held.getProposes()) continue;
    const std::string job{*listed.insert(view(held.getJob())).first};
    if (!leases_.contains(job)) add(job, {&worker, held.getSearch(), held.getProposes(), now});
    if (Lease& lease = leases_.at(job); lease.worker == &worker) {
      lease.renewed = now;
      lease.listed = true;
    }
  }
  for (auto job = worker.jobs.begin(); job != worker.jobs.end();) {
    const std::string& id = *job++;
    if (!listed.contains(id) && leases_.at(id).listed) lose(id);
  }
}

std::optional<Lease> LeaseTable::release(const WorkerState* worker, const std::string& job) {
  const auto lease = leases_.find(job);
  if (lease == leases_.end() || lease->second.worker != worker) return std::nullopt;
  Lease released = lease->second;
  remove(lease);
  return released;
}

void LeaseTable::lose_all_renewed_before(Instant time) {
  for (auto each = leases_.begin(); each != leases_.end();) {
    const auto& [job, lease] = *each++;
    if (lease.renewed < time) lose(job);
  }
}

void LeaseTable::renew_all(Instant now) {
  for (auto& [job, lease] : leases_) lease.renewed = now;
}

void LeaseTable::add(const std::string& job, Lease lease) {
  if (!leases_.emplace(job, lease).second) return;
  ++versions_[lease.search];
  lease.worker->jobs.insert(job);
  ++(lease.proposes ? lease.worker->proposing : lease.worker->evaluating);
  lease.worker->suspects += lease.is_suspect ? 1 : 0;
}

void LeaseTable::remove(std::map<std::string, Lease>::iterator lease) {
  WorkerState& worker = *lease->second.worker;
  --(lease->second.proposes ? worker.proposing : worker.evaluating);
  worker.suspects -= lease->second.is_suspect ? 1 : 0;
  ++versions_[lease->second.search];
  worker.jobs.erase(lease->first);
  leases_.erase(lease);
}

void LeaseTable::lose(const std::string& job, bool worker_died) {
  const auto lease = leases_.find(job);
  losses_.push_back({job, lease->second.search, worker_died});
  remove(lease);
}

}  // namespace cultivar
