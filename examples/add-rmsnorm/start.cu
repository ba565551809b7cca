// A block for each row, which reads it twice.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;

__global__ void normalise(const __nv_bfloat16* x, const __nv_bfloat16* residual,
                          const __nv_bfloat16* gain, __nv_bfloat16* y, __nv_bfloat16* total,
                          int64_t hidden) {
  const int64_t row = blockIdx.x * hidden;
  const auto sum_at = [&](int64_t i) { return float{x[row + i]} + float{residual[row + i]}; };
  float squares = 0;
  for (int64_t i = threadIdx.x; i < hidden; i += kThreads) squares += sum_at(i) * sum_at(i);
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
  __shared__ float of_warp[kThreads / 32];
  of_warp[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (const float each : of_warp) squares += each;
  const float scale = rsqrtf(squares / hidden + 1e-6f);
  for (int64_t i = threadIdx.x; i < hidden; i += kThreads) {
    total[row + i] = sum_at(i);
    y[row + i] = sum_at(i) * scale * float{gain[i]};
  }
}

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* residual,
                    const __nv_bfloat16* gain, __nv_bfloat16* y, __nv_bfloat16* total,
                    int64_t tokens, int64_t hidden, cudaStream_t stream) {
  normalise<<<tokens, kThreads, 0, stream>>>(x, residual, gain, y, total, hidden);
}
