#pragma once

#include "tasks/export/artefact.h"

namespace cultivar {

/// The repository's files with the winner added, to which the function hands only calls like those
/// that it was tested on. It is C as well as C++. Throws InputError.
TextFiles guarded_repository(const Winner& winner);

}  // namespace cultivar
