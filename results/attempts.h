#pragma once

#include "population/population.h"
#include "protocol/report.capnp.h"

/// Reports on what models were asked, and on how the search is steered.
namespace cultivar {

/// With an `archive`, it has every prompt and reply.
Record<AttemptReport> report_attempt(const Search& search, const Attempt& attempt,
                                     Archive* archive = nullptr);

Record<SteeringReport> report_steering(const Search& search);

}  // namespace cultivar
