#pragma once

#include <optional>

#include "app/doctor_report.h"
#include "app/requests.h"

namespace cultivar {

/// Checks this host's programs, devices and room, and judges a small kernel if they allow that.
/// It connects to nothing. Returns the target that it checked for: `wanted`, or the best present.
Target check_host(DoctorReport& doctor_report, const HostSetup& host, std::optional<Target> wanted,
                  bool keeps_store);

}  // namespace cultivar
