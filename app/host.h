#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/requests.h"
#include "tasks/export/artefact.h"
#include "tasks/load.h"
#include "workers/worker.h"

/// This host's sandbox, judges and workers.
namespace cultivar {

/// The defaults, with the overrides applied.
Record<Settings> settings_of(const HostSetup& host);
Record<WorkerSettings> worker_settings_of(const HostSetup& host);
/// `best_target`, which starts judges to find out, asked only once.
Target host_target();
Sandbox sandbox_of(const HostSetup& host);
SandboxSource sandbox_source(const HostSetup& host);
std::unique_ptr<Evaluator> open_evaluator(const HostSetup& host, const Seat& seat);

/// Judges a kernel in full, beside the reference.
Record<EvaluateJob> audit_job(Kernel::Reader kernel, JudgeSettings::Reader settings);

/// The checkout that --harness names, or else nothing.
fs::path checkout_at(const std::string& harness);
/// Runs a benchmark's harness on that evaluator's device.
HostPython harness_host(Evaluator& evaluator);

/// One worker's resources, with those models and no device yet.
std::vector<WorkerResources> workers_with_models(const HostSetup& host,
                                                 const std::vector<std::string>& models,
                                                 const std::string& name = "",
                                                 bool has_device = true);
/// Gives each of the target's devices to a worker of its own. The first has the models.
void add_devices(std::vector<WorkerResources>& workers, const HostSetup& host, Target target);

WorkerOptions worker_options_of(const HostSetup& host);

Reading reading_of(const HostSetup& host);

}  // namespace cultivar
