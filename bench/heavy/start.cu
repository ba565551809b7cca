// Tiles in shared memory, and a patch of the output in each thread's registers.

#include <cuda_runtime.h>

#include <cstdint>

constexpr int kTileM = 128;  // knob: 64 128
constexpr int kTileN = 128;  // knob: 64 128
constexpr int kDepth = 16;   // knob: 8 16 32
constexpr int kPatchM = 8;   // knob: 4 8
constexpr int kPadding = 4;  // knob: 0 4 8 12
constexpr int kUnroll = 8;   // knob: 2 4 8

constexpr int kWidth = 1024;
constexpr int kPatchN = 8;
constexpr int kAcross = kTileN / kPatchN;
constexpr int kThreads = kAcross * kTileM / kPatchM;

__global__ void __launch_bounds__(kThreads)
    multiply(const float* x, const float* weight, float* y) {
  __shared__ __align__(16) float left[kDepth][kTileM + kPadding];
  __shared__ __align__(16) float right[kDepth][kTileN];
  x += int64_t{kTileM * kWidth} * blockIdx.y;
  y += int64_t{kTileM * kWidth} * blockIdx.y + kTileN * blockIdx.x;
  weight += kTileN * blockIdx.x;
  const int row = threadIdx.x / kAcross * kPatchM;
  const auto column = [](int j) {
    return threadIdx.x % kAcross * 4 + j % 4 + j / 4 * (kTileN / 2);
  };

  float sums[kPatchM][kPatchN] = {};
  for (int start = 0; start < kWidth; start += kDepth) {
    for (int i = threadIdx.x; i < kTileM * kDepth; i += kThreads) {
      left[i % kDepth][i / kDepth] = x[i / kDepth * kWidth + start + i % kDepth];
    }
    for (int i = threadIdx.x; i < kTileN * kDepth; i += kThreads) {
      right[i / kTileN][i % kTileN] = weight[(start + i / kTileN) * kWidth + i % kTileN];
    }
    __syncthreads();
#pragma unroll kUnroll
    for (int k = 0; k < kDepth; ++k) {
      for (int i = 0; i < kPatchM; ++i) {
        for (int j = 0; j < kPatchN; ++j) sums[i][j] += left[k][row + i] * right[k][column(j)];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < kPatchM; ++i) {
    for (int j = 0; j < kPatchN; ++j) y[(row + i) * kWidth + column(j)] = sums[i][j];
  }
}

extern "C" void run(const float* x, const float* weight, float* y, int64_t rows,
                    cudaStream_t stream) {
  multiply<<<dim3(kWidth / kTileN, rows / kTileM), kThreads, 0, stream>>>(x, weight, y);
}
