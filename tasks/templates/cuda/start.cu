// The search starts here, and tries the listed values of each marked constant.
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 128;  // knob: 64 128 256 512
// Threads that share a row read neighbouring addresses, which one request can serve.
constexpr int kLanes = 1;  // knob: 1 4 8 16 32

__global__ void distances(const float* x, const float* y, float* out, int64_t rows, int64_t n) {
  const int64_t row = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kLanes;
  const int lane = threadIdx.x % kLanes;
  const int64_t end = row < rows ? (row + 1) * n : 0;
  float sum = 0;
  for (int64_t i = row * n + lane; i < end; i += kLanes) sum += (x[i] - y[i]) * (x[i] - y[i]);
  for (int step = kLanes / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  if (row < rows && lane == 0) out[row] = sum;
}

extern "C" void run(const float* x, const float* y, float* out, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  distances<<<(rows * kLanes + kThreads - 1) / kThreads, kThreads, 0, stream>>>(x, y, out, rows, n);
}
