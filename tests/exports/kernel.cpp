// y[i] = x[2 * i] * w[i % 4], plus 1/1024 for each time that this copy has been prepared. It has
// what an export must allow for: scratch memory, prepared state, and symbols that are not static.
#include <unistd.h>

#include <cstdint>

float scratch[64];

inline float* prepared() {
  static float values[5];
  return values;
}

#ifdef __CUDACC__
__device__ float kept[5];
__device__ float staged[64];

__global__ void keep(const float* w) {
  for (int i = 0; i < 4; ++i) kept[i] = w[i];
  kept[4] += 1.0F / 1024;
}

__global__ void stage(const float* x) {
  staged[threadIdx.x] = x[2 * threadIdx.x];
  for (const long long start = clock64(); clock64() - start < 1000000;) {
  }
}

__global__ void finish(float* y) {
  y[threadIdx.x] = staged[threadIdx.x] * kept[threadIdx.x % 4] + kept[4];
}

extern "C" void prepare(const float*, const float* w, int64_t, float*, int64_t,
                        cudaStream_t stream) {
  keep<<<1, 1, 0, stream>>>(w);
}

extern "C" void run(const float* x, const float*, int64_t, float* y, int64_t n,
                    cudaStream_t stream) {
  stage<<<1, n, 0, stream>>>(x);
  finish<<<1, n, 0, stream>>>(y);
}
#else
extern "C" void prepare(const float*, const float* w, int64_t, float*, int64_t) {
  for (int i = 0; i < 4; ++i) prepared()[i] = w[i];
  prepared()[4] += 1.0F / 1024;
}

extern "C" void run(const float* x, const float*, int64_t, float* y, int64_t n) {
  if (reinterpret_cast<uintptr_t>(x) % 64 != 0) __builtin_trap();
  for (int64_t i = 0; i < n; ++i) scratch[i] = x[2 * i];
  usleep(200);
  for (int64_t i = 0; i < n; ++i) y[i] = scratch[i] * prepared()[i % 4] + prepared()[4];
}
#endif
