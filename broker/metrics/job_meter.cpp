#include "broker/metrics/job_meter.h"

#include <set>

#include "protocol/fields.h"
#include "support/lookup.h"

namespace cultivar {
namespace {

std::string_view cause_of(Fault::Reader fault) {
  if (fault.getOutOfCredit()) return "quota";
  if (fault.getMayBeBilled()) return "lost";
  return fault.getPermanent() ? "permanent" : "transient";
}

}  // namespace

void JobMeter::note(const Lease& lease, Result::Reader result, Instant now) {
  if (lease.served_by.empty() || result.isDeferred()) return;
  Jobs& jobs = (lease.proposes ? by_model_ : by_device_)[lease.served_by];
  if (result.isFault()) {
    ++jobs.errors[cause_of(result.getFault())];
  } else {
    jobs.durations.add(now - lease.since);
  }
}

void JobMeter::measure(MetricsPage& page, const FleetState& fleet) const {
  std::set<std::string> models;
  std::set<std::string> devices;
  for (const auto& [name, jobs] : by_model_) models.insert(name);
  for (const auto& [name, jobs] : by_device_) devices.insert(name);
  for (const auto& [peer, worker] : fleet.registry.workers())
    models.insert(worker.models.begin(), worker.models.end());
  for (const auto& [name, group] : fleet.groups)
    devices.insert(str(group.device->getDeviceClass()));

  const auto add_errors = [&](const char* name, const char* help, const Jobs& jobs,
                              std::initializer_list<const char*> causes) {
    for (const char* cause : causes)
      page.add(name, help, at_or_default(jobs.errors, cause), {{"cause", cause}});
  };
  for (const std::string& model : models) {
    const Jobs& jobs = at_or_default(by_model_, model);
    page.set_subject({{"model", model}});
    page.add("model_request_duration_seconds", "From handing a request out to hearing its reply.",
             jobs.durations);
    add_errors("model_errors_total", "Requests that failed, after their worker's retries.", jobs,
               {"quota", "lost", "permanent", "transient"});
  }
  for (const std::string& device : devices) {
    const Jobs& jobs = at_or_default(by_device_, device);
    page.set_subject({{"device_class", device}});
    page.add("evaluation_duration_seconds", "From handing kernels out to hearing their verdicts.",
             jobs.durations);
    add_errors("evaluation_errors_total", "Evaluations that failed through no kernel's fault.",
               jobs, {"permanent", "transient"});
  }
}

}  // namespace cultivar
