// RMSNorm over rows of 512, after adding a residual if there is one. For either target.
#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#include <cuda_fp16.h>
using Half = __half;
#define STREAM , cudaStream_t stream
#define ON_DEVICE __device__
#define EACH_ROW(...) normalize_rows<<<rows, 1, 0, stream>>>(__VA_ARGS__)
#else
using Half = _Float16;
#define STREAM
#define ON_DEVICE
#define EACH_ROW(...) \
  for (int64_t row = 0; row < rows; ++row) normalize(row* kWidth, __VA_ARGS__)
#endif

constexpr int kWidth = 512;

ON_DEVICE inline void normalize(int64_t start, const Half* x, const Half* residual,
                                const Half* weight, Half* y, Half* sum) {
  float values[kWidth];
  float squares = 0;
  for (int i = 0; i < kWidth; ++i) {
    values[i] = float(x[start + i]) + (residual ? float(residual[start + i]) : 0);
    squares += values[i] * values[i];
  }
  const float scale = 1 / sqrtf(squares / kWidth + 1e-5F);
  for (int i = 0; i < kWidth; ++i) {
    y[start + i] = Half(values[i] * scale * float(weight[i]));
    if (sum) sum[start + i] = Half(values[i]);
  }
}

#ifdef __CUDACC__
__global__ void normalize_rows(const Half* x, const Half* residual, const Half* weight, Half* y,
                               Half* sum) {
  normalize(int64_t{blockIdx.x} * kWidth, x, residual, weight, y, sum);
}
#endif
