#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/task.capnp.h"

/// What a leaderboard refuses by reading a submission's text.
namespace cultivar {

/// For a model, beforehand. Empty if there is nothing to say.
std::string_view rules_of(Task::Reader task);

/// The first of them that this source breaks, with the remedy.
std::optional<std::string> broken_rule(Task::Reader task, std::string_view source);

}  // namespace cultivar
