#pragma once

#include "protocol/propose.capnp.h"

namespace cultivar {

/// Whether a mutation's parent is so slow that its design, and its profile, are no guide.
bool needs_overhaul(Task::Reader task, ProposeJob::Reader job);

}  // namespace cultivar
