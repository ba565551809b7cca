#pragma once

#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/field.h"
#include "tasks/warnings.h"

namespace cultivar {

/// Sets the reference and the custom input function of a task whose inputs are already set.
/// The reference is the definition's Python or, failing that, a native file in `folder`.
/// Throws InputError.
void read_reference(const Field& definition, const fs::path& folder, Task::Builder task,
                    Warnings& warnings);

}  // namespace cultivar
