#include "broker/metrics/job_meter.h"

#include <set>

#include "protocol/fields.h"

namespace cultivar {
namespace {

std::string_view cause_of(Fault::Reader fault) {
  if (fault.getOutOfCredit()) return "quota";
  if (fault.getMayBeBilled()) return "lost";
  return fault.getPermanent() ? "permanent" : "transient";
}

template <typename Value>
const Value& at_or_zero(const std::map<std::string, Value>& values, const std::string& name) {
  static const Value zero{};
  const auto found = values.find(name);
  return found == values.end() ? zero : found->second;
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
  for (const auto& [name, group] : fleet.groups())
    devices.insert(str(group.device->getDeviceClass()));

  const auto add_errors = [&](const char* name, const char* help, const Jobs& jobs,
                              std::initializer_list<const char*> causes) {
    for (const char* cause : causes) {
      const auto count = jobs.errors.find(cause);
      page.add(name, help, count == jobs.errors.end() ? 0 : count->second, {{"cause", cause}});
    }
  };
  for (const std::string& model : models) {
    const Jobs& jobs = at_or_zero(by_model_, model);
    page.set_subject({{"model", model}});
    page.add("model_request_duration_seconds", "From handing a request out to hearing its reply.",
             jobs.durations);
    add_errors("model_errors_total", "Requests that failed, after their worker's retries.", jobs,
               {"quota", "lost", "permanent", "transient"});
  }
  for (const std::string& device : devices) {
    const Jobs& jobs = at_or_zero(by_device_, device);
    page.set_subject({{"device_class", device}});
    page.add("evaluation_duration_seconds", "From handing kernels out to hearing their verdicts.",
             jobs.durations);
    add_errors("evaluation_errors_total", "Evaluations that failed through no kernel's fault.",
               jobs, {"permanent", "transient"});
  }
}

}  // namespace cultivar
