#pragma once

#include <cstdint>
#include <optional>

#include "fitness/runner/stopwatch.h"

/// Device memory that PyTorch allocates in a runner, and that the judge can map.
namespace cultivar::cuda {

/// Where these bytes lie in it. Empty if they do not.
std::optional<SharedPlace> find_in_shared_heap(const void* address, std::uint64_t bytes);

}  // namespace cultivar::cuda
