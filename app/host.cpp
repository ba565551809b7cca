#include "app/host.h"

#include <array>

#include "protocol/fields.h"
#include "protocol/settings.h"

namespace cultivar {

Record<Settings> settings_of(const HostSetup& host) {
  return with_overrides(default_settings(), host.overrides);
}

Record<WorkerSettings> worker_settings_of(const HostSetup& host) {
  return Record<WorkerSettings>{settings_of(host)->getWorker()};
}

Target host_target() {
  static const Target best = best_target();
  return best;
}

Sandbox sandbox_of(const HostSetup& host) {
  if (host.no_sandbox) return Sandbox::none();
  return Sandbox::named(view(worker_settings_of(host)->getSandbox()));
}

SandboxSource sandbox_source(const HostSetup& host) {
  return [host] { return sandbox_of(host); };
}

std::unique_ptr<Evaluator> open_evaluator(const HostSetup& host, const Seat& seat) {
  return std::make_unique<Evaluator>(seat, sandbox_of(host), worker_settings_of(host));
}

Record<EvaluateJob> audit_job(Kernel::Reader kernel, JudgeSettings::Reader settings) {
  return Record<EvaluateJob>::build([&](EvaluateJob::Builder job) {
    job.setPurpose(Purpose::BASELINE);
    job.setScrutiny(Scrutiny::FULL);
    job.setSettings(settings);
    auto contenders = job.initContenders(2);
    contenders[0].setVariant(1);
    contenders[0].setKernel(kernel);
  });
}

fs::path checkout_at(const std::string& harness) {
  if (harness.empty()) return {};
  if (!fs::is_directory(fs::path{harness} / "src"))
    throw InputError{"there is no folder {}/src; give --harness the benchmark's checkout", harness};
  return fs::absolute(harness).lexically_normal();
}

HostPython harness_host(Evaluator& evaluator) {
  return [&evaluator](Command guest, const std::vector<fs::path>& libraries) {
    constexpr Seconds kPatience{3600};
    return evaluator.host(std::move(guest), libraries, kPatience);
  };
}

std::vector<WorkerResources> workers_with_models(const HostSetup& host,
                                                 const std::vector<std::string>& models,
                                                 const std::string& name, bool has_device) {
  std::array<char, 256> host_name{};
  gethostname(host_name.data(), host_name.size() - 1);
  std::vector<WorkerResources> workers(1);
  workers[0].name = name.empty() ? fmt::format("{}:{}", host_name.data(), getpid()) : name;
  const Record<WorkerSettings> settings = worker_settings_of(host);
  workers[0].model_calls = settings->getModelCalls();
  workers[0].add_models(models, {*settings, has_device}, sandbox_source(host));
  return workers;
}

void add_devices(std::vector<WorkerResources>& workers, const HostSetup& host, Target target) {
  for (const Seat& seat : seats_for(target, settings_of(host)->getWorker())) {
    if (workers.back().evaluator)
      workers.push_back({.name = fmt::format("{}/{}", workers[0].name, workers.size())});
    workers.back().evaluator = open_evaluator(host, seat);
    if (target != Target::CPU) continue;
    workers.back().evaluator->announce_timing_to([models = workers[0].models](bool timing) {
      for (const auto& [name, model] : models) model->hold_still(timing);
    });
  }
}

WorkerOptions worker_options_of(const HostSetup& host) {
  const Record<WorkerSettings> settings = worker_settings_of(host);
  return {.drain = Seconds{settings->getDrainSeconds()},
          .canary = Seconds{settings->getCanarySeconds()},
          .reads_canary_after_fault = true};
}

Reading reading_of(const HostSetup& host) {
  return {worker_settings_of(host), [&host] { return sandbox_of(host); }};
}

}  // namespace cultivar
