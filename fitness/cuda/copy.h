#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace cultivar::cuda {

/// Copies with a kernel, and does not wait. With no source, it writes zeros. Both addresses are
/// multiples of 16, and the size is rounded down to one.
void launch_copy(std::byte* to, const std::byte* from, std::uint64_t bytes,
                 cudaStream_t stream = nullptr);

}  // namespace cultivar::cuda
