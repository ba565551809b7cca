// For SOL-ExecBench's rmsnorm: one block for each row of 4096, which it keeps in registers.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;  // knob: 64 128 256 512
constexpr int kPairs = 4;      // knob: 1 2 4
constexpr int kResident = 1;   // knob: 1 2 3 4
constexpr int kPadding = 0;    // knob: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
constexpr bool kEarly = true;  // knob: true false
// So many rows in a thousand are done twice in a large batch, which makes a slower twin.
constexpr int kRedone = 0;

constexpr int kColumns = 4096;
constexpr int kSteps = kColumns / (2 * kPairs * kThreads);

struct alignas(4 * kPairs) Chunk {
  __nv_bfloat162 pairs[kPairs];
};

__global__ void __launch_bounds__(kThreads, kResident)
    normalise(const Chunk* x, const Chunk* weight, Chunk* y, unsigned rows) {
  const int64_t first =
      int64_t{kSteps * kThreads} * (blockIdx.x < rows ? blockIdx.x : blockIdx.x - rows) +
      threadIdx.x;
  Chunk values[kSteps];
  Chunk weights[kSteps];
  float squares = 0;
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    values[step] = x[first + step * kThreads];
    if (kEarly) weights[step] = weight[threadIdx.x + step * kThreads];
    for (const __nv_bfloat162 pair : values[step].pairs) {
      const float2 value = __bfloat1622float2(pair);
      squares += value.x * value.x + value.y * value.y;
    }
  }

  __shared__ float sums[kThreads / 32 + kPadding];
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  if (threadIdx.x % 32 == 0) sums[kPadding + threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (int warp = 0; warp < kThreads / 32; ++warp) squares += sums[kPadding + warp];
  const float scale = rsqrtf(squares / kColumns + 1e-5F);

#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (!kEarly) weights[step] = weight[threadIdx.x + step * kThreads];
    for (int i = 0; i < kPairs; ++i) {
      const float2 value = __bfloat1622float2(values[step].pairs[i]);
      const float2 gain = __bfloat1622float2(weights[step].pairs[i]);
      values[step].pairs[i] =
          __floats2bfloat162_rn(value.x * scale * gain.x, value.y * scale * gain.y);
    }
    y[first + step * kThreads] = values[step];
  }
}

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t rows, cudaStream_t stream) {
  const int64_t blocks = rows + (rows > 4096 ? rows * kRedone / 1000 : 0);
  normalise<<<blocks, kThreads, 0, stream>>>(reinterpret_cast<const Chunk*>(x),
                                             reinterpret_cast<const Chunk*>(weight),
                                             reinterpret_cast<Chunk*>(y), rows);
}
