#include "broker/fleet_state.h"

#include "support/text.h"

namespace cultivar {
namespace {

void describe_worker(WorkerReport::Builder report, const WorkerState& worker) {
  const Offer::Reader offer = *worker.offer;
  report.setName(offer.getWorker());
  report.setState(worker.health());
  report.setReason(worker.canary.complaint());
  if (worker.canary.complaint().empty() && offer.getStuckJudges() > 0) {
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

bool FleetState::leases_any(const std::string& job_prefix) const {
  const auto first = leases.all().lower_bound(job_prefix);
  return first != leases.all().end() && first->first.starts_with(job_prefix);
}

bool FleetState::evaluates_any(const std::string& job_prefix) const {
  for (auto next = leases.all().lower_bound(job_prefix);
       next != leases.all().end() && next->first.starts_with(job_prefix); ++next) {
    if (!next->second.proposes) return true;
  }
  return false;
}

bool FleetState::refresh() {
  if (!registry.take_change()) return false;
  ++version_;
  has_workers = !is_closed_ && !registry.workers().empty();
  groups.clear();
  models.clear();
  if (is_closed_) return true;
  for (const auto& [peer, worker] : registry.workers()) {
    if (worker.offer->getDraining()) continue;
    models.insert(worker.models.begin(), worker.models.end());
    if (worker.offer->getEvaluateSlots() == 0) continue;
    const auto [group, is_new] = groups.try_emplace(worker.device);
    if (is_new) group->second.device = Record<Device>{worker.offer->getDevice()};
    ++(worker.measures() ? group->second.measuring : group->second.doubted);
  }
  return true;
}

void FleetState::describe(Fleet::Builder fleet) const {
  fleet.setWorkers(registry.workers().size());
  fleet.setExpiredLeases(registry.totals().expired_leases);
  auto members = fleet.initMembers(registry.workers().size());
  for (unsigned i = 0; const auto& [peer, worker] : registry.workers()) {
    fleet.setEvaluateJobs(fleet.getEvaluateJobs() + worker.evaluating);
    fleet.setProposeJobs(fleet.getProposeJobs() + worker.proposing);
    fleet.setBenched(fleet.getBenched() + (worker.canary.is_benched() ? 1 : 0));
    describe_worker(members[i++], worker);
  }
}

}  // namespace cultivar
