#pragma once

#include <string>

#include "tasks/export/artefact.h"

namespace cultivar {

enum class Place {
  patch,    ///< In the user's own file, which is built as they choose.
  library,  ///< Built for the tested GPU alone. It also has functions named after the task.
};

/// "cultivar_TASK"
std::string symbol_prefix(Task::Reader task);

/// The winner's main file, whole, behind a `run` and a `prepare` that hold it to what it was tested
/// on. Other calls go to `other`, or throw if that is not in the winner's language.
/// `guard.h` has the mechanism.
std::string guarded_native(const Winner& winner, Kernel::Reader other, Place place);

}  // namespace cultivar
