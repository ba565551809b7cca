#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"

namespace cultivar {

/// The task with the folder's cultivar.yaml applied, if there is one. Throws InputError.
Record<Task> with_options(const Record<Task>& task, const fs::path& folder);

}  // namespace cultivar
