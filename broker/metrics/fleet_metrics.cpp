#include "broker/metrics/fleet_metrics.h"

#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"

namespace cultivar {
namespace {

void measure_workers(MetricsPage& page, const FleetState& fleet) {
  using Health = WorkerReport::Health;
  std::map<std::string, std::map<Health, unsigned>> classes;
  for (const auto& [peer, worker] : fleet.registry.workers()) {
    const bool has_device = worker.offer->hasDevice();
    ++classes[has_device ? str(worker.offer->getDevice().getDeviceClass()) : "none"]
             [worker.health()];
  }
  for (auto& [device, counts] : classes) {
    for (const Health state :
         {Health::SERVING, Health::DRAINING, Health::DOUBTED, Health::BENCHED}) {
      page.add("workers", "Workers that the broker hears from.", counts[state],
               {{"device_class", device}, {"state", name_of(state)}});
    }
  }
  page.add("lost_workers_total", "Workers that fell silent with no goodbye.",
           fleet.registry.totals().lost_workers);
  page.add("stuck_judges_total", "Judges that workers found stuck, and replaced.",
           fleet.registry.totals().stuck_judges);
}

void measure_jobs(MetricsPage& page, const FleetState& fleet, bool proposes, Instant now) {
  std::uint64_t slots = 0;
  for (const auto& [peer, worker] : fleet.registry.workers())
    slots += proposes ? worker.offer->getProposeSlots() : worker.offer->getEvaluateSlots();
  std::uint64_t leased = 0;
  Instant oldest = now;
  for (const auto& [job, lease] : fleet.leases.all()) {
    if (lease.proposes != proposes) continue;
    ++leased;
    oldest = std::min(oldest, lease.since);
  }
  const Labels kind{{"kind", proposes ? "propose" : "evaluate"}};
  page.add("job_slots", "Jobs that workers could hold at once.", slots, kind);
  page.add("leased_jobs", "Jobs that workers hold.", leased, kind);
  page.add("oldest_lease_age_seconds", "The longest that any of them has been held.",
           (now - oldest).count(), kind);
}

}  // namespace

void measure_fleet(MetricsPage& page, const FleetState& fleet, Instant now) {
  page.set_subject({});
  measure_workers(page, fleet);
  measure_jobs(page, fleet, false, now);
  measure_jobs(page, fleet, true, now);
  page.add("expired_leases_total", "Jobs taken back from silent workers.",
           fleet.registry.totals().expired_leases);
}

}  // namespace cultivar
