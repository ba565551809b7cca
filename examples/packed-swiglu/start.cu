// A thread for each value.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;

__global__ void gate_rows(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t width) {
  const int64_t row = blockIdx.x;
  const int64_t column = blockIdx.y * kThreads + threadIdx.x;
  if (column >= width) return;
  const float gate = x[2 * row * width + column];
  const float up = x[(2 * row + 1) * width + column];
  y[row * width + column] = gate / (1 + expf(-gate)) * up;
}

extern "C" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t tokens, int64_t width,
                    cudaStream_t stream) {
  gate_rows<<<dim3(tokens, (width + kThreads - 1) / kThreads), kThreads, 0, stream>>>(x, y, width);
}
