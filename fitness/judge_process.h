#pragma once

#include <stop_token>

#include "protocol/channel.h"
#include "protocol/judge.capnp.h"
#include "support/process.h"

namespace cultivar {

/// A worker's end of one judge. After any exception it is in no state to be asked again.
class JudgeProcess {
 public:
  /// Opens the device. Throws PermanentlyUnavailable if this host or build has no such target.
  JudgeProcess(Target target, bool sandboxed, WorkerSettings::Reader settings);

  [[nodiscard]] const Record<Device>& device() const { return device_; }

  /// Throws what the judge threw, or Unavailable if it dies, is silent for longer than `patience`,
  /// or `stop` is requested.
  Record<FromJudge> ask(const Record<ToJudge>& request, Seconds patience,
                        const std::stop_token& stop);

 private:
  explicit JudgeProcess(std::pair<Descriptor, Descriptor> ends);

  Channel channel_;
  Process process_;
  Record<Device> device_;
};

}  // namespace cultivar
