#pragma once

#include "protocol/log.capnp.h"

namespace cultivar {

/// Whether the challenger won this logged duel. A change to the judge's rule does not change that.
bool challenger_won(Entry::Evaluated::Reader duel);

}  // namespace cultivar
