#include <cuda_runtime.h>
#include <stdint.h>

constexpr int kRegChunks = 54;  // knob: 48 50 52 54 56
constexpr int kLag = 4;         // knob: 4 6 8 10 12
constexpr int kPrefetch = 8;    // knob: 0 2 4 8 12 20
constexpr int kStoreHint = 1;   // knob: 0 1
constexpr int kInterleave = 1;  // knob: 0 1
// require: kLag + 40 <= kRegChunks

constexpr int kThreads = 256;
constexpr int kBlocks = 128;
constexpr int kRows = 16;
constexpr int kRowVec = 1048576;   // float4 per row
constexpr int kChunkBytes = 4096;  // one float4 per thread, 32 chunks per row and block
constexpr int kSmemChunks = 56;
constexpr int kBiasReg = kRegChunks - 32;       // bias chunks held in registers
constexpr int kBiasSmem = 32 - kBiasReg;        // bias chunks held in shared memory
constexpr int kRing = kSmemChunks - kBiasSmem;  // chunks in the x ring
constexpr int kExtra = kRing - 32;
constexpr int kAhead = kExtra - kLag;
constexpr int kStride = kInterleave ? kBlocks * kThreads : kThreads;
constexpr int kBlockStride = kInterleave ? kThreads : 32 * kThreads;
constexpr int kSmemBytes = kSmemChunks * kChunkBytes;

// Each 64-bit word is (launch tag, value), so a reader needs no fence.
__device__ ulonglong2 g_part[kRows * kBlocks];
__device__ unsigned g_epoch;

__device__ __forceinline__ void copy16(uint32_t dst, const float4* src) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(dst), "l"(src) : "memory");
}
__device__ __forceinline__ void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}
template <int N>
__device__ __forceinline__ void wait_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(N) : "memory");
}
__device__ __forceinline__ float4 load_shared(uint32_t a) {
  float4 v;
  asm volatile("ld.shared.v4.f32 {%0,%1,%2,%3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
               : "r"(a)
               : "memory");
  return v;
}
__device__ __forceinline__ float4 load_once(const float4* p) {
  float4 v;
  asm volatile("ld.global.nc.L1::no_allocate.v4.f32 {%0,%1,%2,%3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
               : "l"(p));
  return v;
}

// Sums shifted by the thread's first value of the row.
struct Acc {
  float pivot, s, q;
};

__device__ __forceinline__ void accumulate(Acc& a, const float4 v, const bool first) {
  if (first) {
    a.pivot = v.x;
    a.s = 0.f;
    a.q = 0.f;
  }
  const float d0 = v.x - a.pivot, d1 = v.y - a.pivot, d2 = v.z - a.pivot, d3 = v.w - a.pivot;
  a.s += (d0 + d1) + (d2 + d3);
  a.q = fmaf(d0, d0, a.q);
  a.q = fmaf(d1, d1, a.q);
  a.q = fmaf(d2, d2, a.q);
  a.q = fmaf(d3, d3, a.q);
}

// Merges the mean and variance of two groups of equal size.
__device__ __forceinline__ void merge_stats(float& m, float& v, const float m2, const float v2) {
  const float h = 0.5f * (m - m2);
  m = 0.5f * (m + m2);
  v = fmaf(h, h, 0.5f * (v + v2));
}

template <int kWidth>
__device__ __forceinline__ void merge_lanes(float& m, float& v) {
#pragma unroll
  for (int o = kWidth / 2; o > 0; o >>= 1) {
    const float m2 = __shfl_xor_sync(0xffffffffu, m, o);
    const float v2 = __shfl_xor_sync(0xffffffffu, v, o);
    merge_stats(m, v, m2, v2);
  }
}

__device__ __forceinline__ void publish(const Acc& a, const int row, const unsigned tag, float2* red) {
  const int tid = threadIdx.x;
  const float d = a.s * (1.f / 128.f);
  float m = a.pivot + d;
  float v = fmaf(-d, d, a.q * (1.f / 128.f));
  merge_lanes<32>(m, v);
  if ((tid & 31) == 0) red[tid >> 5] = make_float2(m, v);
  __syncthreads();
  if (tid < 32) {
    const float2 t = red[tid & 7];
    m = t.x;
    v = t.y;
    merge_lanes<8>(m, v);
    if (tid == 0) {
      const unsigned long long hi = (unsigned long long)tag << 32;
      const unsigned long long w0 = hi | (unsigned long long)__float_as_uint(m);
      const unsigned long long w1 = hi | (unsigned long long)__float_as_uint(v);
      ulonglong2* p = &g_part[row * kBlocks + blockIdx.x];
      asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1,%2};" ::"l"(p), "l"(w0), "l"(w1) : "memory");
    }
  }
}

__global__ void __launch_bounds__(kThreads, 1)
layer_norm_resident(const float4* __restrict__ x, const float4* __restrict__ w,
                    const float4* __restrict__ b, float4* __restrict__ out) {
  extern __shared__ __align__(128) unsigned char dyn_smem[];
  __shared__ float2 red_block[8];
  __shared__ float2 red_grid[4];

  const int tid = threadIdx.x;
  const int base = blockIdx.x * kBlockStride + tid;
  const uint32_t ring = (uint32_t)__cvta_generic_to_shared(dyn_smem) + tid * 16;
  const uint32_t bias_smem = ring + kRing * kChunkBytes;
  const unsigned tag = *(volatile unsigned*)&g_epoch + 1u;

  // Prologue: row 0, the shared part of the bias, and the head of row 1.
#pragma unroll
  for (int j = 0; j < 32; ++j) copy16(ring + j * kChunkBytes, x + base + j * kStride);
  commit_copies();
#pragma unroll
  for (int j = 0; j < kBiasSmem; ++j)
    copy16(bias_smem + j * kChunkBytes, b + base + (kBiasReg + j) * kStride);
#pragma unroll
  for (int j = 0; j < kExtra; ++j)
    copy16(ring + (32 + j) * kChunkBytes, x + base + kRowVec + j * kStride);
  commit_copies();

  Acc acc = {0.f, 0.f, 0.f};
  wait_copies<1>();
#pragma unroll
  for (int j = 0; j < 32; ++j) accumulate(acc, load_shared(ring + j * kChunkBytes), j == 0);
  publish(acc, 0, tag, red_block);

  float4 W[32];
  float4 B[kBiasReg];
#pragma unroll
  for (int j = 0; j < 32; ++j) {
    W[j] = load_once(w + base + j * kStride);
    if (j < kBiasReg) B[j < kBiasReg ? j : 0] = load_once(b + base + j * kStride);
  }

  wait_copies<0>();
#pragma unroll
  for (int j = 0; j < kAhead; ++j) accumulate(acc, load_shared(ring + (32 + j) * kChunkBytes), j == 0);

  uint32_t apply_off = 0;
  uint32_t stat_off = (32 + kAhead) * kChunkBytes;

#pragma unroll 1
  for (int r = 0; r < kRows; ++r) {
    // Gather the statistics of row r, and keep DRAM busy meanwhile.
    if (tid < kBlocks) {
      const ulonglong2* p = &g_part[r * kBlocks + tid];
      unsigned long long w0, w1;
      do {
        asm volatile("ld.relaxed.gpu.global.v2.u64 {%0,%1}, [%2];" : "=l"(w0), "=l"(w1) : "l"(p) : "memory");
      } while ((unsigned)(w0 >> 32) != tag || (unsigned)(w1 >> 32) != tag);
      __syncwarp();
      float m = __uint_as_float((unsigned)w0);
      float v = __uint_as_float((unsigned)w1);
      merge_lanes<32>(m, v);
      if ((tid & 31) == 0) red_grid[tid >> 5] = make_float2(m, v);
    } else if (kPrefetch > 0 && tid == kThreads - 32) {
#pragma unroll 1
      for (int i = 0; i < kPrefetch; ++i) {
        const int c = r * 32 + kRing + i;
        if (c < kRows * 32) {
          const float4* p = x + ((c >> 5) * kRowVec + (c & 31) * kStride + (int)blockIdx.x * kBlockStride);
          asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(p), "r"(4096) : "memory");
        }
      }
    }
    __syncthreads();

    float mean, rstd;
    {
      float2 p0 = red_grid[0], p2 = red_grid[2];
      const float2 p1 = red_grid[1], p3 = red_grid[3];
      merge_stats(p0.x, p0.y, p1.x, p1.y);
      merge_stats(p2.x, p2.y, p3.x, p3.y);
      merge_stats(p0.x, p0.y, p2.x, p2.y);
      mean = p0.x;
      rstd = rsqrtf(fmaxf(p0.y, 0.f) + 1e-5f);
    }

    const float4* xr = x + (r * kRowVec + base);
    float4* outr = out + (r * kRowVec + base);

#pragma unroll
    for (int j = 0; j < 32; ++j) {
      // Normalise chunk j of row r. It landed at least a row ago.
      const uint32_t slot = ring + apply_off;
      float4 v = load_shared(slot);
      const float4 ww = W[j];
      float4 bb;
      if (j < kBiasReg) {
        bb = B[j < kBiasReg ? j : 0];
      } else {
        bb = load_shared(bias_smem + (j - kBiasReg) * kChunkBytes);
      }
      v.x = fmaf((v.x - mean) * rstd, ww.x, bb.x);
      v.y = fmaf((v.y - mean) * rstd, ww.y, bb.y);
      v.z = fmaf((v.z - mean) * rstd, ww.z, bb.z);
      v.w = fmaf((v.w - mean) * rstd, ww.w, bb.w);
      if (kStoreHint == 1) {
        __stcs(outr + j * kStride, v);
      } else {
        outr[j * kStride] = v;
      }

      // Refill the slot, which is private to this thread.
      const int c = j + kRing;
      if (r + (c >> 5) < kRows) copy16(slot, xr + ((c >> 5) * kRowVec + (c & 31) * kStride));
      commit_copies();

      // Add the chunk requested kLag steps ago to the running statistics.
      // Beyond the last row this sums stale slots, which are never published.
      wait_copies<kLag>();
      const int k = (j + kAhead) & 31;
      accumulate(acc, load_shared(ring + stat_off), k == 0);
      if (k == 31 && r + 1 < kRows) publish(acc, r + 1, tag, red_block);

      stat_off = (stat_off == (uint32_t)((kRing - 1) * kChunkBytes)) ? 0u : stat_off + kChunkBytes;
      apply_off = (apply_off == (uint32_t)((kRing - 1) * kChunkBytes)) ? 0u : apply_off + kChunkBytes;
    }
  }

  // Every block read the epoch long ago, since all have published the last row.
  if (blockIdx.x == 0 && tid == 0) *(volatile unsigned*)&g_epoch = tag;
}

extern "C" void run(const float* x, const float* ln_weight, const float* ln_bias, float* out,
                    cudaStream_t stream) {
  cudaFuncSetAttribute(layer_norm_resident, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
  // 128 blocks, one per SM, are all resident on the 132 SMs.
  layer_norm_resident<<<kBlocks, kThreads, kSmemBytes, stream>>>(
      reinterpret_cast<const float4*>(x), reinterpret_cast<const float4*>(ln_weight),
      reinterpret_cast<const float4*>(ln_bias), reinterpret_cast<float4*>(out));
}
