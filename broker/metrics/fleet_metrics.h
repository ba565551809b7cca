#pragma once

#include "broker/fleet_state.h"
#include "monitoring/metrics.h"

namespace cultivar {

/// The workers and their leases, by class of device. No label names a worker, since they come and
/// go without bound.
void measure_fleet(MetricsPage& page, const FleetState& fleet, Instant now);

}  // namespace cultivar
