#pragma once

#include <optional>

#include "population/search.h"
#include "protocol/report.capnp.h"

namespace cultivar {

/// How many times faster `kernel` is than `baseline`. Empty unless both were timed over several
/// rounds.
std::optional<Record<Speedup>> speedup_of(Measurement::Reader kernel, Measurement::Reader baseline);

/// Where a search stands. Its cost does not grow with the search.
Record<Summary> summarize(const Search& search);

}  // namespace cultivar
