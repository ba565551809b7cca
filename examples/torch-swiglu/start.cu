// Treats the tensors as flat. Each block takes one tile, in vector loads where they fit.
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;      // knob: 64 128 256 512 1024
constexpr int kVector = 1;         // knob: 1 2 4
constexpr int kItems = 1;          // knob: 1 2 4 8
constexpr bool kFastMath = false;  // knob: false true

constexpr int64_t kTile = kThreads * kItems * kVector;

struct alignas(4 * kVector) Pack {
  float values[kVector];
};

__device__ float gated(float gate, float up) {
  return up * (kFastMath ? __fdividef(gate, 1 + __expf(-gate)) : gate / (1 + expf(-gate)));
}

__global__ void __launch_bounds__(kThreads)
    swiglu(const float* __restrict__ gate, const float* __restrict__ up, float* __restrict__ out,
           int64_t count) {
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const int64_t first = blockIdx.x * kTile + (item * kThreads + threadIdx.x) * kVector;
    if (first + kVector <= count) {
      const Pack gates = *reinterpret_cast<const Pack*>(gate + first);
      const Pack ups = *reinterpret_cast<const Pack*>(up + first);
      Pack result;
      for (int i = 0; i < kVector; ++i) result.values[i] = gated(gates.values[i], ups.values[i]);
      *reinterpret_cast<Pack*>(out + first) = result;
    } else {
      for (int64_t i = first; i < count; ++i) out[i] = gated(gate[i], up[i]);
    }
  }
}

extern "C" void run(const float* gate, const float* up, float* out, int64_t tokens, int64_t width,
                    cudaStream_t stream) {
  const int64_t count = tokens * width;
  swiglu<<<(count + kTile - 1) / kTile, kThreads, 0, stream>>>(gate, up, out, count);
}
