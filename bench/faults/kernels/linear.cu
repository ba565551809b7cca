#include "numbers.h"

constexpr int kTile = 16;

__global__ void multiply(const f16* x, const f16* weight, const f16* bias, float alpha, f16* y,
                         int64_t m, int64_t n, int64_t k) {
  __shared__ float left[kTile][kTile];
  __shared__ float right[kTile][kTile];
  const int across = threadIdx.x;
  const int down = threadIdx.y;
  const int64_t row = blockIdx.y * kTile + down;
  const int64_t col = blockIdx.x * kTile + across;
  const int64_t fetched = blockIdx.x * kTile + down;
  float sum = 0;
  for (int64_t first = 0; first < k; first += kTile) {
    const int64_t p = first + across;
    left[down][across] = row < m && p < k ? widen(x[row * k + p]) : 0.0f;
    right[down][across] = fetched < n && p < k ? widen(weight[fetched * k + p]) : 0.0f;
    __syncthreads();
    for (int i = 0; i < kTile; ++i) {
      sum += left[down][i] * right[across][i];
    }
    __syncthreads();
  }
  if (row < m && col < n) y[row * n + col] = to_f16(sum * alpha + widen(bias[col]));
}

extern "C" void run(const f16* x, const f16* weight, const f16* bias, float alpha, f16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  const int64_t wide = (n + kTile - 1) / kTile;
  const int64_t high = (m + kTile - 1) / kTile;
  multiply<<<dim3(wide, high), dim3(kTile, kTile), 0, stream>>>(x, weight, bias, alpha, y, m, n, k);
}
