#include "numbers.h"

constexpr int kThreads = 128;

__global__ void softmax(const float* x, const bool* mask, float scale, float* y, int64_t cols) {
  __shared__ float parts[kThreads];
  const int thread = threadIdx.x;
  const int64_t first = blockIdx.x * cols;
  float peak = kLowest;
  for (int64_t j = thread; j < cols; j += kThreads) {
    if (mask[first + j]) peak = higher(peak, x[first + j] * scale);
  }
  parts[thread] = peak;
  __syncthreads();
  for (int other = 0; other < kThreads; ++other) {
    peak = higher(peak, parts[other]);
  }
  __syncthreads();
  float sum = 0;
  for (int64_t j = thread; j < cols; j += kThreads) {
    const float share = mask[first + j] ? expf(x[first + j] * scale - peak) : 0.0f;
    y[first + j] = share;
    sum += share;
  }
  parts[thread] = sum;
  __syncthreads();
  float total = 0;
  for (int other = 0; other < kThreads; ++other) {
    total += parts[other];
  }
  const float inverse = total > 0 ? 1 / total : 0.0f;
  for (int64_t j = thread; j < cols; j += kThreads) {
    y[first + j] = y[first + j] * inverse;
  }
}

extern "C" void run(const float* x, const bool* mask, float scale, float* y, int64_t rows,
                    int64_t cols, cudaStream_t stream) {
  softmax<<<rows, kThreads, 0, stream>>>(x, mask, scale, y, cols);
}
