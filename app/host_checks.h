#pragma once

#include <optional>

#include "app/doctor_report.h"
#include "protocol/settings.capnp.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// What a host is meant to do.
struct HostRole {
  std::optional<Target> target;  ///< Empty: the best device present.
  Record<WorkerSettings> settings;
  bool sandboxed = true;
  bool keeps_store = true;
};

/// Checks this host's programs, devices and room, and judges a small kernel if they allow that.
/// It connects to nothing. Returns the target that it checked for.
Target check_host(DoctorReport& doctor_report, const HostRole& role);

}  // namespace cultivar
