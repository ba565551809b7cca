#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kGroup = 8;    // knob: 2 4 8
constexpr int kOverlap = 1;  // knob: 0 1
constexpr int kStreamK = 1;  // knob: 0 1
constexpr int kEarly = 0;    // knob: 0 1
constexpr int kStagger = 8;  // knob: 0 8

constexpr int kM = 16384;
constexpr int kN = 4096;
constexpr int kK = 4096;
constexpr int kSteps = 128;  // steps of 32 along K
constexpr int kStages = 4;
constexpr int kABytes = 128 * 128;  // a tile row holds 32 heads, then 32 residuals
constexpr int kBBytes = 256 * 128;
constexpr int kStageBytes = kABytes + kBBytes;
constexpr int kTableBytes = 2 * kN * 4;
constexpr int kSmemBytes = kStages * kStageBytes + kTableBytes + 128 + 1024;
constexpr int kTiles = (kM / 256) * (kN / 256);  // 256 x 256 per cluster

// ---------------------------------------------------------------- splitting

__device__ __forceinline__ float max4(float m, const float4& v) {
  return fmaxf(fmaxf(m, fmaxf(fabsf(v.x), fabsf(v.y))), fmaxf(fabsf(v.z), fabsf(v.w)));
}

__device__ __forceinline__ uint32_t clamped_exponent(uint32_t bits) {
  uint32_t e = bits >> 23;
  e = e < 15u ? 15u : e;
  return e > 254u ? 254u : e;
}

__device__ __forceinline__ uint32_t half2_bits(const __half2& h) {
  return *reinterpret_cast<const uint32_t*>(&h);
}

__device__ __forceinline__ void split_store(const float4& v, float s, unsigned char* head,
                                            unsigned char* rest) {
  const float a = v.x * s, b = v.y * s, c = v.z * s, d = v.w * s;
  const __half2 h0 = __floats2half2_rn(a, b);
  const __half2 h1 = __floats2half2_rn(c, d);
  const float2 f0 = __half22float2(h0);
  const float2 f1 = __half22float2(h1);
  const __half2 l0 = __floats2half2_rn(a - f0.x, b - f0.y);
  const __half2 l1 = __floats2half2_rn(c - f1.x, d - f1.y);
  *reinterpret_cast<uint2*>(head) = make_uint2(half2_bits(h0), half2_bits(h1));
  *reinterpret_cast<uint2*>(rest) = make_uint2(half2_bits(l0), half2_bits(l1));
}

// Byte offset of the heads of float4 number i of a row. The residuals are at offset ^ 64.
template <int ROWS>
__device__ __forceinline__ uint32_t part_offset(uint32_t row, uint32_t i) {
  const uint32_t blk = row / ROWS, r = row % ROWS;
  return ((blk * kSteps + (i >> 3)) * ROWS + r) * 128u + ((((i & 7u) >> 1) ^ (r & 7u)) << 4) +
         (i & 1u) * 8u;
}

template <bool WEIGHT>
__global__ void __launch_bounds__(256)
split_kernel(const float* __restrict__ src, unsigned char* __restrict__ dst,
             float* __restrict__ inv, const float* __restrict__ bias, float* __restrict__ out,
             int* __restrict__ flags, int zeroRow) {
  __shared__ uint32_t warpMax[8];
  constexpr int ROWS = WEIGHT ? 256 : 128;
  const int row = blockIdx.x, t = threadIdx.x;
  const float4* p = reinterpret_cast<const float4*>(src + (size_t)row * kK);
  float4 v[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) v[j] = __ldcs(p + j * 256 + t);
  float m = 0.f;
#pragma unroll
  for (int j = 0; j < 4; ++j) m = max4(m, v[j]);
  uint32_t bits = __reduce_max_sync(0xffffffffu, __float_as_uint(m));
  if ((t & 31) == 0) warpMax[t >> 5] = bits;
  __syncthreads();
#pragma unroll
  for (int j = 0; j < 8; ++j) bits = warpMax[j] > bits ? warpMax[j] : bits;
  const uint32_t e = clamped_exponent(bits);
  const float s = __uint_as_float((268u - e) << 23);
  const float is = __uint_as_float((e - 14u) << 23);
  int drow = row;
  if (WEIGHT) {
    // Permuted so that each GEMM thread owns four consecutive output columns.
    const int c = row & 15;
    drow = (row & ~15) + ((c >> 1) & 1) * 8 + (c >> 2) * 2 + (c & 1);
  }
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const uint32_t o = part_offset<ROWS>(drow, j * 256 + t);
    split_store(v[j], s, dst + o, dst + (o ^ 64u));
  }
  if (WEIGHT) {
    if (t == 0) {
      inv[row] = 1.5f * is;
      inv[kN + row] = 1.5f * bias[row];
    }
  } else {
    if (t == 0) inv[row] = is;
    if (row == 0) flags[t] = (t == 192) ? (int)gridDim.x : 0;
    if (row >= zeroRow) {
      float4* z = reinterpret_cast<float4*>(out + (size_t)row * kN);
#pragma unroll
      for (int j = 0; j < 4; ++j) z[j * 256 + t] = make_float4(0.f, 0.f, 0.f, 0.f);
    }
  }
}

// ---------------------------------------------------------------- GEMM helpers

__device__ __forceinline__ void mbar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}

__device__ __forceinline__ void mbar_wait(uint32_t bar, uint32_t parity) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "LAB_WAIT:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
      "@p bra LAB_DONE;\n"
      "bra LAB_WAIT;\n"
      "LAB_DONE:\n"
      "}\n" ::"r"(bar),
      "r"(parity)
      : "memory");
}

__device__ __forceinline__ void mbar_arrive_cluster(uint32_t addr, uint32_t doit) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.u32 p, %1, 0;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [%0];\n"
      "}\n" ::"r"(addr),
      "r"(doit)
      : "memory");
}

__device__ __forceinline__ void wg_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ __forceinline__ void wg_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int PENDING>
__device__ __forceinline__ void wg_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

__device__ __forceinline__ void pin(float (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

#define ACC8(i)                                                                        \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]),          \
      "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])

__device__ __forceinline__ void mma256(float (&d)[128], uint32_t a, uint32_t b) {
  // High word: 128-byte swizzle, 1024 bytes between groups of eight rows.
  const uint64_t da = 0x4000004000000000ull | (uint64_t)a;
  const uint64_t db = 0x4000004000000000ull | (uint64_t)b;
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, "
      "%8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, "
      "%24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, "
      "%40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, "
      "%56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, "
      "%72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, "
      "%88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, "
      "%104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, "
      "%120, %121, %122, %123, %124, %125, %126, %127}, "
      "%128, %129, p, 1, 1, 0, 0;\n"
      "}\n"
      : ACC8(0), ACC8(8), ACC8(16), ACC8(24), ACC8(32), ACC8(40), ACC8(48), ACC8(56), ACC8(64),
        ACC8(72), ACC8(80), ACC8(88), ACC8(96), ACC8(104), ACC8(112), ACC8(120)
      : "l"(da), "l"(db), "r"(1));
}

__device__ __forceinline__ void red4(float* p, const float4& v) {
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(p), "f"(v.x), "f"(v.y),
               "f"(v.z), "f"(v.w)
               : "memory");
}

__host__ __device__ __forceinline__ int tile_m(int t) {
  return (t / (kGroup * 16)) * kGroup + t % kGroup;
}
__host__ __device__ __forceinline__ int tile_n(int t) { return (t / kGroup) & 15; }

// Work item i of this cluster: whole tiles first, then at most two pieces of the last wave.
__device__ __forceinline__ bool get_work(int i, int waves, int& tile, int& k0, int& k1) {
  const int nc = (int)(gridDim.x >> 1), c = (int)(blockIdx.x >> 1);
  if (i < waves) {
    tile = i * nc + c;
    k0 = 0;
    k1 = kSteps;
    return true;
  }
  if (i > waves + 1) return false;
  const int base = waves * nc;
  const int rem = kTiles - base;
  int s, e;
  if (kStreamK) {
    s = (int)((unsigned)(c * rem * kSteps) / (unsigned)nc);
    e = (int)((unsigned)((c + 1) * rem * kSteps) / (unsigned)nc);
  } else {
    s = c * kSteps;
    e = c < rem ? s + kSteps : s;
  }
  if (i > waves) s = ((s >> 7) + 1) << 7;
  if (s >= e) return false;
  tile = base + (s >> 7);
  k0 = s & 127;
  k1 = k0 + e - s;
  if (k1 > kSteps) k1 = kSteps;
  return true;
}

// ---------------------------------------------------------------- GEMM

__global__ void __launch_bounds__(384, 1)
gemm_kernel(const float* x, unsigned char* aParts, const unsigned char* bParts, float* rowInv,
            const float* table, float* out, int* flags, int waves, int preRows, int zeroRow) {
  extern __shared__ __align__(16) unsigned char smemRaw[];
  const uint32_t rawAddr = (uint32_t)__cvta_generic_to_shared(smemRaw);
  const uint32_t sbase = (rawAddr + 1023u) & ~1023u;
  const uint32_t fullBar = sbase + kStages * kStageBytes + kTableBytes;
  const uint32_t emptyBar = fullBar + 8 * kStages;
  const int warp = __shfl_sync(0xffffffffu, (int)(threadIdx.x >> 5), 0);
  const int lane = threadIdx.x & 31;
  const int rank = blockIdx.x & 1;

  if (threadIdx.x == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      mbar_init(fullBar + 8 * s, 1);
      mbar_init(emptyBar + 8 * s, 16);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");

  if (warp < 4) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == 0) {
      // Loader.
      if (lane == 0) {
        uint32_t it = 0;
#pragma unroll 1
        for (int w = 0;; ++w) {
          int tile, k0, k1;
          if (!get_work(w, waves, tile, k0, k1)) break;
          const int mb = tile_m(tile) * 2 + rank;
          const int nb = tile_n(tile);
          if (kOverlap && mb * 128 >= preRows) {
            while (true) {
              int ready;
              asm volatile("ld.acquire.gpu.global.s32 %0, [%1];"
                           : "=r"(ready)
                           : "l"(flags + mb)
                           : "memory");
              if (ready >= 128) break;
              __nanosleep(200);
            }
            asm volatile("fence.proxy.async.global;" ::: "memory");
          }
          const unsigned char* pa = aParts + (size_t)(mb * kSteps + k0) * kABytes;
          const unsigned char* pb =
              bParts + (size_t)(nb * kSteps + k0) * kBBytes + rank * (kBBytes / 2);
#pragma unroll 1
          for (int k = k0; k < k1; ++k, ++it) {
            const uint32_t s = it & 3u;
            mbar_wait(emptyBar + 8 * s, ((it >> 2) & 1u) ^ 1u);
            const uint32_t bar = fullBar + 8 * s;
            const uint32_t dst = sbase + s * kStageBytes;
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar),
                         "r"(kStageBytes)
                         : "memory");
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(
                    (uint32_t)(dst + kABytes + rank * (kBBytes / 2))),
                "l"(pb), "r"(kBBytes / 2), "r"(bar), "h"((unsigned short)3)
                : "memory");
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                "[%0], [%1], %2, [%3];" ::"r"(dst),
                "l"(pa), "r"(kABytes), "r"(bar)
                : "memory");
            pa += kABytes;
            pb += kBBytes;
          }
        }
        // Stay alive until every remote arrival has landed here.
#pragma unroll 1
        for (int j = 0; j < kStages; ++j, ++it)
          mbar_wait(emptyBar + 8 * (it & 3u), ((it >> 2) & 1u) ^ 1u);
      }
    } else if (kOverlap) {
      // Splitters: one row of x per warp at a time, ahead of the GEMM.
#pragma unroll 1
      while (true) {
        int row = 0;
        if (lane == 0) row = atomicAdd(flags + 192, 1);
        row = __shfl_sync(0xffffffffu, row, 0);
        if (row >= kM) break;
        const float4* p = reinterpret_cast<const float4*>(x + (size_t)row * kK) + lane;
        float m = 0.f;
#pragma unroll 1
        for (int j = 0; j < 8; ++j) {
          float4 v[4];
#pragma unroll
          for (int u = 0; u < 4; ++u) v[u] = __ldcg(p + j * 128 + u * 32);
#pragma unroll
          for (int u = 0; u < 4; ++u) m = max4(m, v[u]);
        }
        const uint32_t e = clamped_exponent(__reduce_max_sync(0xffffffffu, __float_as_uint(m)));
        const float s = __uint_as_float((268u - e) << 23);
        if (lane == 0) rowInv[row] = __uint_as_float((e - 14u) << 23);
        uint32_t o = part_offset<128>(row, lane);
#pragma unroll 1
        for (int j = 0; j < 8; ++j) {
          float4 v[4];
#pragma unroll
          for (int u = 0; u < 4; ++u) v[u] = __ldcs(p + j * 128 + u * 32);
          unsigned char* head = aParts + o;
          unsigned char* rest = aParts + (o ^ 64u);
#pragma unroll
          for (int u = 0; u < 4; ++u)
            split_store(v[u], s, head + u * 4 * kABytes, rest + u * 4 * kABytes);
          o += 16 * kABytes;
        }
        if (row >= zeroRow) {
          float4* z = reinterpret_cast<float4*>(out + (size_t)row * kN) + lane;
#pragma unroll 4
          for (int j = 0; j < 32; ++j) z[j * 32] = make_float4(0.f, 0.f, 0.f, 0.f);
        }
        asm volatile("fence.proxy.async.global;" ::: "memory");
        __threadfence();
        __syncwarp();
        if (lane == 0)
          asm volatile("red.release.gpu.global.add.s32 [%0], %1;" ::"l"(flags + (row >> 7)),
                       "r"(1)
                       : "memory");
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int wg = (warp >> 2) - 1;
    float4* tab = reinterpret_cast<float4*>(smemRaw + (sbase - rawAddr) + kStages * kStageBytes);
    {
      const int t = (int)threadIdx.x - 128;
      float4 v[8];
#pragma unroll
      for (int j = 0; j < 8; ++j) v[j] = __ldg(reinterpret_cast<const float4*>(table) + j * 256 + t);
#pragma unroll
      for (int j = 0; j < 8; ++j) tab[j * 256 + t] = v[j];
      asm volatile("bar.sync 1, 256;" ::: "memory");
    }
    uint32_t remoteEmpty;
    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;"
                 : "=r"(remoteEmpty)
                 : "r"(emptyBar), "r"(lane & 1));
    const uint32_t signals = lane < 2 ? 1u : 0u;
    const uint32_t descBase = ((sbase & 0x3FFFFu) >> 4) | (1u << 16);
    const int shift = wg * kStagger;
    uint32_t it = 0;

#pragma unroll 1
    for (int w = 0;; ++w) {
      int tile, k0, k1;
      if (!get_work(w, waves, tile, k0, k1)) break;
      const int row = (tile_m(tile) * 2 + rank) * 128 + (warp - 4) * 16 + (lane >> 2);

      float d[128];
      uint32_t top[64];
#pragma unroll
      for (int i = 0; i < 128; ++i) d[i] = 0.f;
#pragma unroll
      for (int i = 0; i < 64; ++i) top[i] = 0u;
      float rs0, rs1;

      int k = k0;
#pragma unroll 1
      while (true) {
        int ke = ((k + shift) | 15) + 1 - shift;
        if (ke > k1) ke = k1;
        uint32_t release = 0u;
        pin(d);
#pragma unroll 1
        do {
          const uint32_t s = it & 3u;
          mbar_wait(fullBar + 8 * s, (it >> 2) & 1u);
          const uint32_t a = descBase + s * (kStageBytes >> 4) + wg * (8192 >> 4);
          const uint32_t b = descBase + s * (kStageBytes >> 4) + (kABytes >> 4);
          const uint32_t previous = remoteEmpty + 8 * ((it + 3u) & 3u);
          wg_fence();
          mma256(d, a + 4, b);  // residual x head
          mma256(d, a, b + 4);  // head x residual
          if (kEarly) {
            wg_commit();
            wg_wait<1>();
            mbar_arrive_cluster(previous, release);
            wg_fence();
          }
          mma256(d, a + 2, b + 6);
          mma256(d, a + 6, b + 2);
          mma256(d, a + 2, b + 2);  // head x head
          mma256(d, a, b);
          wg_commit();
          if (!kEarly) {
            wg_wait<1>();
            mbar_arrive_cluster(previous, release);
          }
          release = signals;
          ++it;
          ++k;
        } while (k < ke);
        asm volatile("ld.global.cg.f32 %0, [%1];" : "=f"(rs0) : "l"(rowInv + row) : "memory");
        asm volatile("ld.global.cg.f32 %0, [%1];" : "=f"(rs1) : "l"(rowInv + row + 8) : "memory");
        wg_wait<0>();
        pin(d);
        mbar_arrive_cluster(remoteEmpty + 8 * ((it + 3u) & 3u), signals);
        if (k >= k1) break;
        // Promotion: the running sum is top + d.
#pragma unroll
        for (int i = 0; i < 64; ++i) {
          const float t0 = d[2 * i] + __uint_as_float(top[i] << 16);
          const float t1 = d[2 * i + 1] + __uint_as_float(top[i] & 0xffff0000u);
          const uint32_t u0 = __float_as_uint(t0), u1 = __float_as_uint(t1);
          top[i] = __byte_perm(u0, u1, 0x7632);
          d[2 * i] = t0 - __uint_as_float(u0 & 0xffff0000u);
          d[2 * i + 1] = t1 - __uint_as_float(u1 & 0xffff0000u);
        }
      }

      // Epilogue.
      const int col = tile_n(tile) * 256 + (lane & 3) * 4;
      float* o0 = out + (size_t)row * kN + col;
      const float4* tp = tab + (col >> 2);
      const bool whole = (k1 - k0) == kSteps;
      const bool withBias = k0 == 0;
#pragma unroll
      for (int g = 0; g < 16; ++g) {
        const float4 cs = tp[g * 4];
        float4 bs = make_float4(0.f, 0.f, 0.f, 0.f);
        if (withBias) bs = tp[kN / 4 + g * 4];
        float t[8];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          t[2 * j] = d[8 * g + 2 * j] + __uint_as_float(top[4 * g + j] << 16);
          t[2 * j + 1] = d[8 * g + 2 * j + 1] + __uint_as_float(top[4 * g + j] & 0xffff0000u);
        }
        const float4 v0 = make_float4(fmaf(t[0] * rs0, cs.x, bs.x), fmaf(t[1] * rs0, cs.y, bs.y),
                                      fmaf(t[4] * rs0, cs.z, bs.z), fmaf(t[5] * rs0, cs.w, bs.w));
        const float4 v1 = make_float4(fmaf(t[2] * rs1, cs.x, bs.x), fmaf(t[3] * rs1, cs.y, bs.y),
                                      fmaf(t[6] * rs1, cs.z, bs.z), fmaf(t[7] * rs1, cs.w, bs.w));
        if (!kStreamK || whole) {
          __stcs(reinterpret_cast<float4*>(o0 + g * 16), v0);
          __stcs(reinterpret_cast<float4*>(o0 + 8 * kN + g * 16), v1);
        } else {
          red4(o0 + g * 16, v0);
          red4(o0 + 8 * kN + g * 16, v1);
        }
      }
    }
  }
}

// ---------------------------------------------------------------- host

static unsigned char* gA = nullptr;
static unsigned char* gB = nullptr;
static float* gRowInv = nullptr;
static float* gTable = nullptr;
static int* gFlags = nullptr;
static int gClusters = 0;
static bool gPrepared = false;

static void fill_config(cudaLaunchConfig_t& cfg, cudaLaunchAttribute& attr, int clusters,
                        cudaStream_t stream) {
  attr.id = cudaLaunchAttributeClusterDimension;
  attr.val.clusterDim.x = 2;
  attr.val.clusterDim.y = 1;
  attr.val.clusterDim.z = 1;
  cfg.gridDim = dim3(2 * clusters, 1, 1);
  cfg.blockDim = dim3(384, 1, 1);
  cfg.dynamicSmemBytes = kSmemBytes;
  cfg.stream = stream;
  cfg.attrs = &attr;
  cfg.numAttrs = 1;
}

static void setup(cudaStream_t stream) {
  if (gA) return;
  cudaMalloc((void**)&gA, (size_t)kM * kK * 4);
  cudaMalloc((void**)&gB, (size_t)kN * kK * 4);
  cudaMalloc((void**)&gRowInv, kM * sizeof(float));
  cudaMalloc((void**)&gTable, kTableBytes);
  cudaMalloc((void**)&gFlags, 256 * sizeof(int));
  cudaFuncSetAttribute(gemm_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
  int dev = 0, sms = 132;
  cudaGetDevice(&dev);
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, dev);
  cudaLaunchConfig_t cfg = {};
  cudaLaunchAttribute attr = {};
  fill_config(cfg, attr, sms / 2, stream);
  int n = 0;
  if (cudaOccupancyMaxActiveClusters(&n, gemm_kernel, &cfg) != cudaSuccess || n <= 0) {
    cudaGetLastError();
    n = sms / 2;
  }
  gClusters = n < sms / 2 ? n : sms / 2;
}

extern "C" void prepare(const float* x, const float* matmul_weight, const float* matmul_bias,
                        float* out, cudaStream_t stream) {
  (void)x;
  (void)out;
  setup(stream);
  split_kernel<true><<<kN, 256, 0, stream>>>(matmul_weight, gB, gTable, matmul_bias, nullptr,
                                             nullptr, 0);
  gPrepared = true;
}

extern "C" void run(const float* x, const float* matmul_weight, const float* matmul_bias,
                    float* out, cudaStream_t stream) {
  if (!gPrepared) {
    setup(stream);
    split_kernel<true><<<kN, 256, 0, stream>>>(matmul_weight, gB, gTable, matmul_bias, nullptr,
                                               nullptr, 0);
  }
  const int nc = gClusters;
  const int waves = kTiles / nc;

  // Rows that the first wave needs are split up front, the others inside the GEMM.
  int preRows = kM;
  if (kOverlap) {
    int last = 0;
    for (int t = 0; t < nc; ++t)
      if (tile_m(t) > last) last = tile_m(t);
    preRows = (last + 1) * 256;
  }
  // Rows that the stream-K tail adds into are zeroed when they are split.
  int zeroRow = kM;
  if (kStreamK) {
    for (int t = waves * nc; t < kTiles; ++t)
      if (tile_m(t) * 256 < zeroRow) zeroRow = tile_m(t) * 256;
  }

  split_kernel<false><<<preRows, 256, 0, stream>>>(x, gA, gRowInv, nullptr, out, gFlags, zeroRow);

  cudaLaunchConfig_t cfg = {};
  cudaLaunchAttribute attr = {};
  fill_config(cfg, attr, nc, stream);
  cudaLaunchKernelEx(&cfg, gemm_kernel, x, gA, (const unsigned char*)gB, gRowInv,
                     (const float*)gTable, out, gFlags, waves, preRows, zeroRow);
}
