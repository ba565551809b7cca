#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/report.capnp.h"

/// Pages in Prometheus's text format.
namespace cultivar {

/// A broker's. Counters come from the log, so they carry on across a restart.
std::string metrics_text(const std::vector<Record<Summary>>& searches, Fleet::Reader fleet);

std::string worker_metrics_text(bool is_ready);

}  // namespace cultivar
