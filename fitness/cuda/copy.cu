#include "fitness/cuda/copy.h"
#include "fitness/cuda/grid.h"

namespace cultivar::cuda {
namespace {

__global__ void copy(uint4* to, const uint4* from, std::uint64_t chunks) {
  for (auto chunk = first_item(); chunk < chunks; chunk += item_stride())
    to[chunk] = from != nullptr ? from[chunk] : uint4{};
}

}  // namespace

void launch_copy(std::byte* to, const std::byte* from, std::uint64_t bytes, cudaStream_t stream) {
  const std::uint64_t chunks = bytes / sizeof(uint4);
  copy<<<blocks_for(chunks), kThreads, 0, stream>>>(reinterpret_cast<uint4*>(to),
                                                    reinterpret_cast<const uint4*>(from), chunks);
}

}  // namespace cultivar::cuda
