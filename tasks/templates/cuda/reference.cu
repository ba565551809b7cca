// Defines the right answer. It is written to be plain, not fast.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void distances(const float* x, const float* y, float* out, int64_t rows, int64_t n) {
  const int64_t row = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int64_t i = row * n; i < (row + 1) * n; ++i) sum += (x[i] - y[i]) * (x[i] - y[i]);
  out[row] = sum;
}

extern "C" void run(const float* x, const float* y, float* out, int64_t rows, int64_t n,
                    cudaStream_t stream) {
  distances<<<(rows + 127) / 128, 128, 0, stream>>>(x, y, out, rows, n);
}
