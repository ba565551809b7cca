#pragma once

#include <string>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// The axes, arguments, workloads and glue that `describe_each` found. Throws InputError, under
/// the name of the problem's `file`, for a refusal or anything past a limit.
Record<Task> read_description(const std::string& json, const std::string& file);

}  // namespace cultivar
