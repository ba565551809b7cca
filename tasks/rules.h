#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

/// How a leaderboard's rules differ from the strict ones, and what it refuses by reading a
/// submission's text.
namespace cultivar {

/// The value of `judge.rules` that stands for the task's own leaderboard. Empty if there is none.
std::string_view leaderboard_rules(Task::Reader task);

/// The task with the policy and the ranges that hold under these rules. Throws InputError if they
/// are another leaderboard's.
Record<Task> under_rules(const Record<Task>& task, std::string_view rules);

/// For a model, beforehand. Empty if there is nothing to say.
std::string rules_of(Task::Reader task, Target target);

/// The first of them that this source breaks, with the remedy.
std::optional<std::string> broken_rule(Task::Reader task, std::string_view source);

}  // namespace cultivar
