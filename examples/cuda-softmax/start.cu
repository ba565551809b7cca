// A group of threads for each row: find the maximum and the sum of exponentials, then divide.
#include <cuda_runtime.h>

#include <cfloat>
#include <cstdint>

constexpr int kThreads = 256;     // knob: 32 64 128 256 512 1024
constexpr int kRows = 1;          // knob: 1 2 4 8
constexpr int kUnroll = 1;        // knob: 1 2 4 8
constexpr bool kOnline = false;   // knob: false true
constexpr bool kFastExp = false;  // knob: false true
// require: kThreads * kRows <= 1024

constexpr int kWarp = 32;
constexpr int kBlock = kThreads * kRows;

__device__ float exponential(float value) { return kFastExp ? __expf(value) : expf(value); }

// Each kind of `combine` gets its own shared array, so one barrier is enough.
template <typename Combine>
__device__ float reduce_row(float value, Combine combine) {
  __shared__ float partial[kRows][kThreads / kWarp];
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(~0u, value, step));
  }
  if (threadIdx.x % kWarp == 0) partial[threadIdx.y][threadIdx.x / kWarp] = value;
  __syncthreads();
  value = partial[threadIdx.y][0];
  for (int warp = 1; warp < kThreads / kWarp; ++warp) {
    value = combine(value, partial[threadIdx.y][warp]);
  }
  return value;
}

// With kOnline the sum is kept relative to the running maximum, which saves a pass over the row.
__global__ void __launch_bounds__(kBlock)
    softmax(const float* __restrict__ x, float* __restrict__ y, int64_t rows, int cols) {
  const int64_t row = int64_t{blockIdx.x} * kRows + threadIdx.y;
  // Threads past the last row must still reach the barriers, so they read that row again.
  x += (row < rows ? row : rows - 1) * cols;

  float own_top = -FLT_MAX;
  float sum = 0;
#pragma unroll kUnroll
  for (int j = threadIdx.x; j < cols; j += kThreads) {
    const float higher = fmaxf(own_top, x[j]);
    if (kOnline) sum = sum * exponential(own_top - higher) + exponential(x[j] - higher);
    own_top = higher;
  }
  const float top = reduce_row(own_top, [](float a, float b) { return fmaxf(a, b); });
  if (kOnline) {
    sum *= exponential(own_top - top);
  } else {
#pragma unroll kUnroll
    for (int j = threadIdx.x; j < cols; j += kThreads) sum += exponential(x[j] - top);
  }
  const float scale = 1 / reduce_row(sum, [](float a, float b) { return a + b; });
  if (row >= rows) return;

  y += row * cols;
#pragma unroll kUnroll
  for (int j = threadIdx.x; j < cols; j += kThreads) y[j] = exponential(x[j] - top) * scale;
}

extern "C" void run(const float* x, float* y, int64_t rows, int64_t cols, cudaStream_t stream) {
  softmax<<<(rows + kRows - 1) / kRows, dim3(kThreads, kRows), 0, stream>>>(x, y, rows, cols);
}
