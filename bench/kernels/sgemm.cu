// A float32 product of two 2048-square matrices, whose knobs make a landscape for the knob search.

constexpr int kTileM = 128;  // knob: 32 64 128 256
constexpr int kTileN = 128;  // knob: 32 64 128 256
constexpr int kDepth = 16;   // knob: 8 16 32
constexpr int kPatchM = 8;   // knob: 2 4 8 16
constexpr int kPatchN = 8;   // knob: 4 8
constexpr int kPadding = 4;  // knob: 0 1 4
constexpr int kUnroll = 8;   // knob: 1 8
constexpr int kBand = 1;     // knob: 1 8
// require: kTileM * kTileN >= 64 * kPatchM * kPatchN
// require: kTileM * kTileN <= 1024 * kPatchM * kPatchN
// require: kDepth * (kTileM + kPadding + kTileN) <= 12288

constexpr int kSize = 2048;
constexpr int kAcross = kTileN / kPatchN;
constexpr int kThreads = kAcross * kTileM / kPatchM;

extern "C" __global__ void __launch_bounds__(kThreads)
    multiply(const float* a, const float* b, float* c) {
  __shared__ __align__(16) float left[kDepth][kTileM + kPadding];
  __shared__ __align__(16) float right[kDepth][kTileN];
  const int tile_row = blockIdx.x / (kBand * kSize / kTileN) * kBand + blockIdx.x % kBand;
  const int tile_column = blockIdx.x / kBand % (kSize / kTileN);
  a += tile_row * kTileM * kSize;
  b += tile_column * kTileN;
  c += tile_row * kTileM * kSize + tile_column * kTileN;
  const int row = threadIdx.x / kAcross * kPatchM;
  const int column = threadIdx.x % kAcross * 4;

  float sums[kPatchM][kPatchN] = {};
  for (int start = 0; start < kSize; start += kDepth) {
    for (int i = threadIdx.x; i < kTileM * kDepth; i += kThreads) {
      left[i % kDepth][i / kDepth] = a[i / kDepth * kSize + start + i % kDepth];
    }
    for (int i = threadIdx.x; i < kTileN * kDepth; i += kThreads) {
      right[i / kTileN][i % kTileN] = b[(start + i / kTileN) * kSize + i % kTileN];
    }
    __syncthreads();
#pragma unroll kUnroll
    for (int k = 0; k < kDepth; ++k) {
#pragma unroll
      for (int i = 0; i < kPatchM * kPatchN; ++i) {
        const int j = i % kPatchN;
        sums[i / kPatchN][j] +=
            left[k][row + i / kPatchN] * right[k][column + j % 4 + j / 4 * (kTileN / 2)];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kPatchM * kPatchN; ++i) {
    const int j = i % kPatchN;
    c[(row + i / kPatchN) * kSize + column + j % 4 + j / 4 * (kTileN / 2)] = sums[i / kPatchN][j];
  }
}
