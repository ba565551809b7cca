#pragma once

#include <cstdint>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// How the official harness draws a random input, going by its dtype, name and description.
/// `is_sampling` says that the problem's `op_type` is "sampling".
Record<Distribution> distribution_of(Argument::Reader input, const std::vector<std::int64_t>& dims,
                                     bool is_sampling);

}  // namespace cultivar
