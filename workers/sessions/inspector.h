#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "fitness/build/builder.h"
#include "protocol/propose.capnp.h"

namespace cultivar {

/// Opens this host's sandbox, which a host that only asks models need not have.
using SandboxSource = std::function<Sandbox()>;

/// Builds a model's kernels for it to read, for any search's device, which need not be here.
/// Any thread.
class Inspector {
 public:
  Inspector(SandboxSource sandbox, Record<WorkerSettings> settings)
      : sandbox_{std::move(sandbox)}, settings_{std::move(settings)} {}

  /// Throws as a Builder does.
  Record<BuildReport> inspect(Task::Reader task, ProposeJob::Reader job, Kernel::Reader kernel,
                              bool disassembles, const std::stop_token& stop = {}) {
    return builder_for(Record<Device>{job.getDevice()})
        .inspect(task, kernel, disassembles, Seconds{job.getBuildTimeoutSeconds()}, stop);
  }

 private:
  Builder& builder_for(const Record<Device>& device) {
    const std::scoped_lock lock{mutex_};
    if (const auto known = builders_.find(device.bytes()); known != builders_.end())
      return known->second;
    return builders_.try_emplace(device.bytes(), device, sandbox_(), settings_).first->second;
  }

  SandboxSource sandbox_;
  Record<WorkerSettings> settings_;
  std::mutex mutex_;
  std::map<std::string, Builder> builders_;
};

}  // namespace cultivar
