// A group of threads for each row: sum the squares, reduce across the group, then scale.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;  // knob: 32 64 128 256 512 1024
constexpr int kRows = 1;       // knob: 1 2 4 8
constexpr int kVector = 2;     // knob: 1 2 4 8
constexpr bool kKeep = false;  // knob: false true
// require: kThreads * kRows <= 1024
// require: kThreads * kVector <= 4096

constexpr int kHidden = 4096;
constexpr int kWarp = 32;
constexpr int kBlock = kThreads * kRows;
constexpr int kSteps = kHidden / (kThreads * kVector);

struct alignas(2 * kVector) Pack {
  __nv_bfloat16 values[kVector];
};

__device__ float row_sum(float value) {
  __shared__ float partial[kRows][kThreads / kWarp];
  for (int step = kWarp / 2; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  if (threadIdx.x % kWarp == 0) partial[threadIdx.y][threadIdx.x / kWarp] = value;
  __syncthreads();
  float sum = 0;
  for (int warp = 0; warp < kThreads / kWarp; ++warp) sum += partial[threadIdx.y][warp];
  return sum;
}

// With kKeep the row waits in registers; without it, the row is read twice.
__global__ void __launch_bounds__(kBlock)
    rmsnorm(const Pack* __restrict__ x, const Pack* __restrict__ weight, float eps,
            Pack* __restrict__ y, int64_t rows) {
  const int64_t row = int64_t{blockIdx.x} * kRows + threadIdx.y;
  // Threads past the last row must still reach the barrier, so they read that row again.
  const int64_t first = (row < rows ? row : rows - 1) * (kHidden / kVector) + threadIdx.x;

  Pack kept[kSteps];
  float squares = 0;
#pragma unroll(kKeep ? kSteps : 1)
  for (int step = 0; step < kSteps; ++step) {
    const Pack in = x[first + step * kThreads];
    if (kKeep) kept[step] = in;
    for (const __nv_bfloat16 value : in.values) {
      squares += __bfloat162float(value) * __bfloat162float(value);
    }
  }
  const float scale = rsqrtf(row_sum(squares) / kHidden + eps);
  if (row >= rows) return;

#pragma unroll(kKeep ? kSteps : 1)
  for (int step = 0; step < kSteps; ++step) {
    const Pack in = kKeep ? kept[step] : x[first + step * kThreads];
    const Pack gain = weight[threadIdx.x + step * kThreads];
    Pack out;
    for (int i = 0; i < kVector; ++i) {
      const float value = __bfloat162float(in.values[i]) * scale;
      out.values[i] = __float2bfloat16(value * __bfloat162float(gain.values[i]));
    }
    y[first + step * kThreads] = out;
  }
}

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, float eps,
                    __nv_bfloat16* y, int64_t rows, cudaStream_t stream) {
  rmsnorm<<<(rows + kRows - 1) / kRows, dim3(kThreads, kRows), 0, stream>>>(
      reinterpret_cast<const Pack*>(x), reinterpret_cast<const Pack*>(weight), eps,
      reinterpret_cast<Pack*>(y), rows);
}
