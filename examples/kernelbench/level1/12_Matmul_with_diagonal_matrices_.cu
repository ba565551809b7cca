#include <cuda_runtime.h>
#include <stdint.h>

constexpr int kThreads = 256;  // knob: 128 256 512 1024
constexpr int kVectors = 2;    // knob: 1 2 4 8
constexpr int kLoadHint = 4;   // knob: 0 1 2 3 4 5
constexpr int kStoreHint = 1;  // knob: 0 1 2 3
// require: kThreads * kVectors <= 4096

constexpr int kRows = 4096;
constexpr int kRowVecs = 1024;  // float4 values per row
constexpr int kTile = kThreads * kVectors;
constexpr int kBlocks = kRows * kRowVecs / kTile;
constexpr int kTailRows = 1536;  // last 24 MiB of the output

__device__ __forceinline__ float4 load_streamed(const float4* p) {
  float4 v;
  if constexpr (kLoadHint == 0) {
    v = __ldg(p);
  } else if constexpr (kLoadHint == 1) {
    v = __ldcs(p);
  } else if constexpr (kLoadHint == 2) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(p));
  } else if constexpr (kLoadHint == 3) {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.f32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(p), "l"(policy));
  } else if constexpr (kLoadHint == 4) {
    v = __ldcg(p);
  } else {
    asm volatile("ld.global.nc.L2::256B.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(p));
  }
  return v;
}

__device__ __forceinline__ void store_out(float4* p, const float4 v, const bool tail) {
  if constexpr (kStoreHint == 0) {
    *p = v;
  } else if constexpr (kStoreHint == 1) {
    __stcs(p, v);
  } else if constexpr (kStoreHint == 2) {
    __stcg(p, v);
  } else {
    // Early output must reach DRAM anyway, while the tail can stay in L2.
    if (tail) {
      *p = v;
    } else {
      __stcs(p, v);
    }
  }
}

__global__ void __launch_bounds__(kThreads)
scale_rows(const float* __restrict__ A, const float4* __restrict__ B, float4* __restrict__ out) {
  const unsigned base = blockIdx.x * (unsigned)kTile;
  const unsigned row = base / kRowVecs;
  const float4* src = B + base + threadIdx.x;
  float4* dst = out + base + threadIdx.x;

  float4 v[kVectors];
#pragma unroll
  for (int j = 0; j < kVectors; ++j) v[j] = load_streamed(src + j * kThreads);

  // A tile is either part of one row or a whole number of rows.
  constexpr int kTileRows = (kTile + kRowVecs - 1) / kRowVecs;
  float a[kTileRows];
#pragma unroll
  for (int r = 0; r < kTileRows; ++r) a[r] = __ldg(A + row + r);

  const bool tail = row >= (unsigned)(kRows - kTailRows);
#pragma unroll
  for (int j = 0; j < kVectors; ++j) {
    const float s = a[j * kThreads / kRowVecs];
    store_out(dst + j * kThreads,
              make_float4(v[j].x * s, v[j].y * s, v[j].z * s, v[j].w * s), tail);
  }
}

extern "C" void run(const float* A, const float* B, float* out, cudaStream_t stream) {
  scale_rows<<<kBlocks, kThreads, 0, stream>>>(A, reinterpret_cast<const float4*>(B),
                                               reinterpret_cast<float4*>(out));
}
