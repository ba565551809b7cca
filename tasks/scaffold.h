#pragma once

#include <vector>

#include "protocol/task.capnp.h"
#include "support/files.h"

namespace cultivar {

/// Writes a small task that runs as it stands, named after `folder`, and returns the files' paths.
/// Throws InputError rather than overwrite anything.
std::vector<fs::path> write_new_task(const fs::path& folder, Target target);

}  // namespace cultivar
