#pragma once

#include <string_view>

#include "protocol/task.capnp.h"

namespace cultivar {

/// What an island pursues, as a sentence for its prompts. Islands count from 1, and share a
/// strategy where there are more islands than strategies.
std::string_view strategy_of(Target target, unsigned island);

}  // namespace cultivar
