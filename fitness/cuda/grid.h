#pragma once

#include <cstdint>

/// How our own kernels spread their items over a grid.
namespace cultivar::cuda {

constexpr unsigned kThreads = 256;
constexpr unsigned kMostBlocks = 1024;

inline unsigned blocks_for(std::uint64_t items) {
  const std::uint64_t blocks = (items / kThreads) + 1;
  return static_cast<unsigned>(blocks < kMostBlocks ? blocks : kMostBlocks);
}

__device__ inline std::uint64_t first_item() { return (blockIdx.x * kThreads) + threadIdx.x; }
__device__ inline std::uint64_t item_stride() { return gridDim.x * kThreads; }

}  // namespace cultivar::cuda
