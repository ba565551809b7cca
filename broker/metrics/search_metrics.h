#pragma once

#include "broker/fleet_state.h"
#include "monitoring/metrics.h"
#include "search/live_search.h"

namespace cultivar {

/// Makes the search the page's subject, and adds its metrics. Its counters are folded from the log,
/// so they carry on across a restart. It walks no variants, families or attempts.
void measure_search(MetricsPage& page, const LiveSearch& live, const FleetState& fleet);

}  // namespace cultivar
