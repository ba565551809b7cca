#pragma once

#include "fitness/judge/bench.h"

namespace cultivar {

/// Gets to know a new bench's task by running its reference, and fills in the stations.
/// Throws InputError for a reference that a right kernel could fail against: one that fails, gives
/// values that are not finite, or does not repeat.
Record<Survey> survey_task(Bench& bench);

/// Only as much as checking a kernel on one station needs. False if the reference is refused there.
bool try_survey(Bench& bench, Station& station);

}  // namespace cultivar
