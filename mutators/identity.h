#pragma once

#include <string>

#include "protocol/task.capnp.h"

namespace cultivar {

/// A short hash that is equal for kernels that differ only in comments and spacing.
/// `knob:` and `require:` comments count, because they change what can be tuned.
std::string identity_of(Kernel::Reader kernel);

}  // namespace cultivar
