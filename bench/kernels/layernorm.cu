// For KernelBench's level 1 task 40: layer norm over 16 rows of 2^22 values, in two kernels.

#include <cuda_runtime.h>

constexpr int kThreads = 256;  // knob: 256 512
constexpr int kSlices = 128;   // knob: 64 128 256
constexpr int kRows = 16;
constexpr int kQuads = (1 << 22) / 4;

__device__ double sums[kRows][kSlices][2];

__device__ double over_warp(double value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  return value;
}

__global__ void add_up(const float4* x) {
  __shared__ double parts[kThreads / 32][2];
  const float4* row = x + size_t{blockIdx.y} * kQuads;
  float sum = 0;
  float squares = 0;
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < kQuads; i += kSlices * kThreads) {
    const float4 v = row[i];
    sum += (v.x + v.y) + (v.z + v.w);
    squares += (v.x * v.x + v.y * v.y) + (v.z * v.z + v.w * v.w);
  }
  const double both[] = {over_warp(sum), over_warp(squares)};
  if (threadIdx.x % 32 < 2) parts[threadIdx.x / 32][threadIdx.x % 32] = both[threadIdx.x % 2];
  __syncthreads();
  if (threadIdx.x >= 2) return;
  double total = 0;
  for (int warp = 0; warp < kThreads / 32; ++warp) total += parts[warp][threadIdx.x];
  sums[blockIdx.y][blockIdx.x][threadIdx.x] = total;
}

__global__ void normalise(const float4* x, const float4* weight, const float4* bias, float4* out) {
  __shared__ float means[kRows], scales[kRows];
  for (int row = threadIdx.x / 32; row < kRows; row += kThreads / 32) {
    double sum = 0;
    double squares = 0;
    for (int slice = threadIdx.x % 32; slice < kSlices; slice += 32) {
      sum += sums[row][slice][0];
      squares += sums[row][slice][1];
    }
    const double mean = over_warp(sum) / (4.0 * kQuads);
    const double variance = over_warp(squares) / (4.0 * kQuads) - mean * mean;
    if (threadIdx.x % 32 != 0) continue;
    means[row] = mean;
    scales[row] = rsqrt(variance + 1e-5);
  }
  __syncthreads();
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const float4 w = weight[i];
  const float4 b = bias[i];
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    const float4 v = x[size_t{kQuads} * row + i];
    const float mean = means[row];
    const float scale = scales[row];
    out[size_t{kQuads} * row + i] = {
        (v.x - mean) * scale * w.x + b.x, (v.y - mean) * scale * w.y + b.y,
        (v.z - mean) * scale * w.z + b.z, (v.w - mean) * scale * w.w + b.w};
  }
}

extern "C" void run(const float* x, const float* ln_weight, const float* ln_bias, float* out,
                    cudaStream_t stream) {
  const auto quads = [](const float* values) { return reinterpret_cast<const float4*>(values); };
  add_up<<<dim3{kSlices, kRows}, kThreads, 0, stream>>>(quads(x));
  normalise<<<kQuads / kThreads, kThreads, 0, stream>>>(quads(x), quads(ln_weight), quads(ln_bias),
                                                        reinterpret_cast<float4*>(out));
}
