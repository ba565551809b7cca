#include "numbers.h"

constexpr int kLevels = 8;
constexpr int kThreads = 256;

__global__ void scan(const float* x, const float* initial, float* y, int64_t cols) {
  __shared__ float sums[kThreads];
  const int thread = threadIdx.x;
  const int64_t row = blockIdx.x;
  float carry = initial[row];
  for (int64_t first = 0; first < cols; first += kThreads) {
    const int64_t col = first + thread;
    sums[thread] = col < cols ? x[row * cols + col] : 0.0f;
    __syncthreads();
    for (int level = 0; level < kLevels; ++level) {
      const int step = 1 << level;
      const float before = thread >= step ? sums[thread - step] : 0.0f;
      __syncthreads();
      sums[thread] += before;
      __syncthreads();
    }
    if (col < cols) y[row * cols + col] = sums[thread] + carry;
    carry += sums[kThreads - 1];
    __syncthreads();
  }
}

extern "C" void run(const float* x, const float* initial, float* y, int64_t rows, int64_t cols,
                    cudaStream_t stream) {
  scan<<<rows, kThreads, 0, stream>>>(x, initial, y, cols);
}
