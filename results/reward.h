#pragma once

#include "protocol/evaluate.capnp.h"

namespace cultivar {

/// How well a kernel did, for reinforcement learning: from -1 for a cheat, through how far a
/// failure got, to between 0.5 and 1 by its speed beside the reference's.
double reward_for(Measurement::Reader kernel, Measurement::Reader reference);

}  // namespace cultivar
