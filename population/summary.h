#pragma once

#include "population/assessment.h"
#include "protocol/report.capnp.h"

namespace cultivar {

/// With its defaults written out, so that a report shows them.
Record<Policy> policy_of(Task::Reader task);

/// Where a search stands. Its cost does not grow with the search.
Record<Summary> summarize(const Search& search);

}  // namespace cultivar
