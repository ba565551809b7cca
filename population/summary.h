#pragma once

#include <optional>

#include "population/search.h"
#include "protocol/report.capnp.h"

namespace cultivar {

/// How many times faster `kernel` is than `baseline`. Empty unless both were timed over several
/// rounds.
std::optional<Record<Speedup>> speedup_of(Measurement::Reader kernel, Measurement::Reader baseline);

/// With its defaults written out, so that a report shows them.
Record<Policy> policy_of(Task::Reader task);

/// Where a search stands. Its cost does not grow with the search.
Record<Summary> summarize(const Search& search);

}  // namespace cultivar
