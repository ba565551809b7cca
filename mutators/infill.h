#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mutators/regions.h"
#include "protocol/propose.capnp.h"
#include "protocol/task.capnp.h"
#include "support/source/diff.h"

/// The `infill` operator, which rewrites one region between a fixed prefix and suffix.
namespace cultivar {

/// The regions that the source marks or, if it marks none, the bodies of its functions and
/// loops that are neither trivial nor huge.
std::vector<Hole> holes_in(Kernel::Reader kernel);

/// The job's first parent, cut at its hole.
Thirds around_hole(ProposeJob::Reader job);

/// The parent's source with `middle` in the hole.
std::string filled_in(ProposeJob::Reader job, std::string_view middle);

/// For a model that knows only code: the parent's prefix, with comments that ask for a faster
/// middle than the old one.
std::string prefix_with_request(Task::Reader task, ProposeJob::Reader job);

}  // namespace cultivar
