#pragma once

#include <string>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

/// The kernel that a model gives to an instrument. Both functions throw InputError, in words for
/// that model, if the search would refuse it.
namespace cultivar {

/// A whole file, which keeps the side files and flags of a first parent in its language.
Record<Kernel> kernel_from_file(Task::Reader task, ProposeJob::Reader job, Language language,
                                const std::string& source);

/// A tool's `code`: a whole file, edits to the first parent, or nothing for that parent itself.
Record<Kernel> kernel_from_code(Task::Reader task, ProposeJob::Reader job, const std::string& code);

}  // namespace cultivar
