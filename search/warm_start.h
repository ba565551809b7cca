#pragma once

#include "population/search.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// The submission, with an earlier search's elite as more starting kernels, and its wins and traps.
/// Kernels that the task or the target cannot take are left out.
Record<Submission> with_warm_start(const Record<Submission>& submission, const Search& earlier);

}  // namespace cultivar
