#pragma once

#include <string>

#include "protocol/task.capnp.h"

namespace cultivar {

/// What a kernel is, where it is a function in the user's own code.
std::string repository_text(Task::Reader task, Target target);

}  // namespace cultivar
