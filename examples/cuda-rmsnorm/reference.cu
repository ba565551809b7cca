#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kHidden = 4096;
constexpr int kWarp = 32;

// One warp for each row.
__global__ void rmsnorm(const __nv_bfloat16* x, const __nv_bfloat16* weight, float eps,
                        __nv_bfloat16* y) {
  x += int64_t{blockIdx.x} * kHidden;
  y += int64_t{blockIdx.x} * kHidden;
  float squares = 0;
  for (int j = threadIdx.x; j < kHidden; j += kWarp) {
    squares += __bfloat162float(x[j]) * __bfloat162float(x[j]);
  }
  for (int step = kWarp / 2; step > 0; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
  const float scale = 1 / sqrtf(squares / kHidden + eps);
  for (int j = threadIdx.x; j < kHidden; j += kWarp) {
    y[j] = __float2bfloat16(__bfloat162float(x[j]) * scale * __bfloat162float(weight[j]));
  }
}

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, float eps,
                    __nv_bfloat16* y, int64_t rows, cudaStream_t stream) {
  rmsnorm<<<rows, kWarp, 0, stream>>>(x, weight, eps, y);
}
