#include "numbers.h"

constexpr int kThreads = 128;
constexpr int kWarps = 4;

__global__ void normalise(const bf16* x, const bf16* norm_weight, float eps, bf16* y,
                          int64_t cols) {
  __shared__ float of_warp[kWarps];
  const int thread = threadIdx.x;
  const int64_t first = blockIdx.x * cols;
  float squares = 0;
  for (int64_t j = thread; j < cols; j += kThreads) {
    const float value = widen(x[first + j]);
    squares += value * value;
  }
  for (int level = 0; level < 5; ++level) {
    squares += __shfl_xor_sync(~0u, squares, 1 << level);
  }
  if (thread % 32 == 0) of_warp[thread / 32] = squares;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < kWarps; ++warp) {
    total += of_warp[warp];
  }
  const float scale = rsqrtf(total / cols + eps);
  for (int64_t j = thread; j < cols; j += kThreads) {
    y[first + j] = to_bf16(widen(x[first + j]) * scale * widen(norm_weight[j]));
  }
}

extern "C" void run(const bf16* x, const bf16* norm_weight, float eps, bf16* y, int64_t rows,
                    int64_t cols, cudaStream_t stream) {
  normalise<<<rows, kThreads, 0, stream>>>(x, norm_weight, eps, y, cols);
}
