#include <cuda_runtime.h>

#include <cstdint>

constexpr int kWarp = 32;

// One warp for each row, in double precision.
__global__ void softmax(const float* x, float* y, int64_t cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  double top = x[0];
  for (int64_t j = threadIdx.x; j < cols; j += kWarp) top = fmax(top, double{x[j]});
  for (int step = kWarp / 2; step > 0; step /= 2) top = fmax(top, __shfl_xor_sync(~0u, top, step));
  double sum = 0;
  for (int64_t j = threadIdx.x; j < cols; j += kWarp) sum += exp(x[j] - top);
  for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  for (int64_t j = threadIdx.x; j < cols; j += kWarp) {
    y[j] = static_cast<float>(exp(x[j] - top) / sum);
  }
}

extern "C" void run(const float* x, float* y, int64_t rows, int64_t cols, cudaStream_t stream) {
  softmax<<<rows, kWarp, 0, stream>>>(x, y, cols);
}
