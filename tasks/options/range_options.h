#pragma once

#include "protocol/task.capnp.h"
#include "tasks/options/option.h"

namespace cultivar {

/// The key `ranges` of cultivar.yaml. Throws InputError.
void set_ranges(const Option& option, Task::Builder task);

}  // namespace cultivar
