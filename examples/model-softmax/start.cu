// A block for each row, which reads it three times.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;

template <typename Join>
__device__ float across_block(float value, Join join) {
  __shared__ float values[kThreads];
  __syncthreads();
  values[threadIdx.x] = value;
  for (int step = kThreads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) values[threadIdx.x] = value = join(value, values[threadIdx.x + step]);
  }
  __syncthreads();
  return values[0];
}

__global__ void softmax(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  float peak = -INFINITY, total = 0;
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) peak = fmaxf(peak, x[i]);
  peak = across_block(peak, [](float a, float b) { return fmaxf(a, b); });
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) total += expf(float{x[i]} - peak);
  total = across_block(total, [](float a, float b) { return a + b; });
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) y[i] = expf(float{x[i]} - peak) / total;
}

extern "C" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t rows, int64_t cols,
                    cudaStream_t stream) {
  softmax<<<rows, kThreads, 0, stream>>>(x, y, cols);
}
