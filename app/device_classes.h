#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "protocol/record.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// Each submission once for each class in `--device`, with the starting kernels that are for that
/// class's target. A task that cannot be searched on one is left out there, with a note.
/// Throws InputError if that leaves none.
std::vector<Record<Submission>> for_each_class(const std::vector<Record<Submission>>& submissions,
                                               std::string_view classes,
                                               std::optional<Target> given);

}  // namespace cultivar
