#pragma once

#include <set>

#include "protocol/propose.capnp.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// What a skill may require. `profile` is of the kernel that is to be improved or replaced.
std::set<Fact> facts_about(Task::Reader task, ProposeJob::Reader job, Profile::Reader profile);

}  // namespace cultivar
