#pragma once

#include "broker/planner.h"
#include "monitoring/metrics.h"

namespace cultivar {

/// Makes the search the page's subject, and adds its metrics. Its counters are folded from the log,
/// so they carry on across a restart. It walks no variants, families or attempts.
void measure_search(MetricsPage& page, const Planner& planner, const Roster& roster);

}  // namespace cultivar
