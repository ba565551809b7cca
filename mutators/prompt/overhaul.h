#pragma once

#include "protocol/propose.capnp.h"

namespace cultivar {

/// Whether a mutation's parent is a starting kernel so slow that its design is no guide.
bool needs_overhaul(Task::Reader task, ProposeJob::Reader job);

}  // namespace cultivar
