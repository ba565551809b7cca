// For GPU MODE's histogram_v2: each warp counts in shared memory, and each block adds its counts.

#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 512;  // knob: 256 512 1024
constexpr int kBlocks = 264;   // knob: 132 264

__global__ void count(const uint8_t* data, unsigned long long* counts, int64_t size) {
  __shared__ unsigned bins[kThreads / 32][256];
  for (int i = threadIdx.x; i < kThreads / 32 * 256; i += kThreads) bins[i / 256][i % 256] = 0;
  __syncthreads();
  unsigned* own = bins[threadIdx.x / 32];
  const int first = blockIdx.x * kThreads + threadIdx.x;
  for (int64_t i = first; i < size / 16; i += kBlocks * kThreads) {
    const uint4 chunk = reinterpret_cast<const uint4*>(data)[i];
    const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
    for (int byte = 0; byte < 16; ++byte) atomicAdd(&own[words[byte / 4] >> byte % 4 * 8 & 255], 1);
  }
  if (first < size % 16) atomicAdd(&own[data[size - 1 - first]], 1);
  __syncthreads();
  if (threadIdx.x >= 256) return;
  unsigned long long total = 0;
  for (int warp = 0; warp < kThreads / 32; ++warp) total += bins[warp][threadIdx.x];
  if (total > 0) atomicAdd(&counts[threadIdx.x], total);
}

extern "C" void run(const uint8_t* data, int64_t* output, int64_t size) {
  cudaMemsetAsync(output, 0, 256 * sizeof(int64_t));
  count<<<kBlocks, kThreads>>>(data, reinterpret_cast<unsigned long long*>(output), size);
}
