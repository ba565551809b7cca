#include <cuda_runtime.h>
#include <cuda.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kGroup = 8;       // knob: 2 4 8 16
constexpr int kClusters = 64;   // knob: 64 66
constexpr int kPreRows = 2048;  // knob: 1024 1280 2048 4096 16384
constexpr int kPromote = 1;     // knob: 0 1

constexpr int kM = 16384;
constexpr int kN = 4096;
constexpr int kK = 4096;
constexpr int kTiles = (kM / 256) * (kN / 256);
constexpr int kStageBytes = 49152;
constexpr int kOutOff = 4 * kStageBytes;
constexpr int kColOff = kOutOff + 32768;
constexpr int kBarOff = kColOff + 2048;
constexpr int kSmemBytes = kBarOff + 64;

// ---------------------------------------------------------------------------
// Splitting. A row is scaled to [-2032, 2032]; V = H + L / 256 with H an integer
// (exact in fp16) and L an int8. Q = round(H / 16) is the partner of the other
// operand's tail:  16 * X * W = (4 Hx)(4 Hw) + Lx * Qw + Qx * Lw.
// Packed layout: [block of 128 rows][128 k-blocks][128 rows][128 bytes].
// ---------------------------------------------------------------------------
__device__ __forceinline__ uint32_t low_bytes(float a, float b, float c, float d) {
  const uint32_t u = __byte_perm(__float_as_uint(a), __float_as_uint(b), 0x0040);
  const uint32_t v = __byte_perm(__float_as_uint(c), __float_as_uint(d), 0x0040);
  return __byte_perm(u, v, 0x5410);
}

__device__ __forceinline__ uint32_t two_halves(float a, float b) {
  uint32_t r;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(b), "f"(a));
  return r;
}

__device__ __forceinline__ void split1(float v, float s, float& h4, float& l, float& q) {
  const float magic = 12582912.f;
  const float h = __fadd_rn(__fmaf_rn(v, s, magic), -magic);
  const float r = __fmaf_rn(v, s, -h);
  l = fminf(__fmaf_rn(r, 256.f, magic), 12583039.f);
  q = __fmaf_rn(h, 0.0625f, magic);
  h4 = h * 4.f;
}

__device__ __forceinline__ void split4(const float4 v, float s, uint32_t& h01, uint32_t& h23,
                                       uint32_t& lo, uint32_t& qq) {
  float h0, h1, h2, h3, l0, l1, l2, l3, q0, q1, q2, q3;
  split1(v.x, s, h0, l0, q0);
  split1(v.y, s, h1, l1, q1);
  split1(v.z, s, h2, l2, q2);
  split1(v.w, s, h3, l3, q3);
  h01 = two_halves(h0, h1);
  h23 = two_halves(h2, h3);
  lo = low_bytes(l0, l1, l2, l3);
  qq = low_bytes(q0, q1, q2, q3);
}

// One warp splits one row, and returns the inverse of its scale.
template <bool kIsWeight>
__device__ __forceinline__ float split_row(const float* __restrict__ src, uint8_t* dst, int row,
                                           int lane) {
  const float4* p = reinterpret_cast<const float4*>(src + (size_t)row * kK) + lane;
  float mx = 1e-30f;
#pragma unroll 1
  for (int i = 0; i < 4; ++i) {
    float4 v[8];
#pragma unroll
    for (int u = 0; u < 8; ++u) v[u] = __ldcg(p + (i * 8 + u) * 32);
#pragma unroll
    for (int u = 0; u < 8; ++u)
      mx = fmaxf(mx, fmaxf(fmaxf(fabsf(v[u].x), fabsf(v[u].y)),
                           fmaxf(fabsf(v[u].z), fabsf(v[u].w))));
  }
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) mx = fmaxf(mx, __shfl_xor_sync(0xffffffffu, mx, o));
  const float s = __fdividef(2032.f, mx);
  uint8_t* base = dst + (size_t)(row >> 7) * 2097152 + (row & 127) * 128 + (lane >> 3) * 16384 +
                  (lane & 7) * 16;
  constexpr int lo_off = kIsWeight ? 524288 : 0;
  constexpr int q_off = kIsWeight ? 0 : 524288;
#pragma unroll 1
  for (int i = 3; i >= 0; --i) {
    float4 v[8];
#pragma unroll
    for (int u = 0; u < 8; ++u) v[u] = __ldcs(p + (i * 8 + u) * 32);
#pragma unroll
    for (int e = 0; e < 2; ++e) {
      const int g = 2 * i + e;
      uint4 ha, hb, lo, qq;
      split4(v[4 * e + 0], s, ha.x, ha.y, lo.x, qq.x);
      split4(v[4 * e + 1], s, ha.z, ha.w, lo.y, qq.y);
      split4(v[4 * e + 2], s, hb.x, hb.y, lo.z, qq.z);
      split4(v[4 * e + 3], s, hb.z, hb.w, lo.w, qq.w);
      *reinterpret_cast<uint4*>(base + lo_off + g * 65536) = lo;
      *reinterpret_cast<uint4*>(base + q_off + g * 65536) = qq;
      *reinterpret_cast<uint4*>(base + 1048576 + g * 131072) = ha;
      *reinterpret_cast<uint4*>(base + 1048576 + g * 131072 + 65536) = hb;
    }
  }
  // One Newton step gives the reciprocal to float32 accuracy.
  const float r = __fdividef(1.f, s);
  return __fmaf_rn(__fmaf_rn(-s, r, 1.f), r, r);
}

__global__ void __launch_bounds__(128) split_w_kernel(const float* __restrict__ w,
                                                      const float* __restrict__ bias, uint8_t* wp,
                                                      float2* cols) {
  const int row = blockIdx.x * 4 + (threadIdx.x >> 5);
  const int lane = threadIdx.x & 31;
  const float inv = split_row<true>(w, wp, row, lane);
  if (lane == 0) cols[row] = make_float2(inv * (1.5f / 16.f), 1.5f * bias[row]);
}

__global__ void __launch_bounds__(128) split_x_kernel(const float* __restrict__ x, uint8_t* xp,
                                                      float* rows, int* ready) {
  if (blockIdx.x == 0) ready[threadIdx.x] = 0;  // 128 counters
  const int row = blockIdx.x * 4 + (threadIdx.x >> 5);
  const int lane = threadIdx.x & 31;
  const float inv = split_row<false>(x, xp, row, lane);
  if (lane == 0) rows[row] = inv;
}

// ---------------------------------------------------------------------------
// PTX helpers
// ---------------------------------------------------------------------------
__device__ __forceinline__ void bar_wait(uint32_t bar, uint32_t parity) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "WAIT_LOOP:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
      "@p bra WAIT_DONE;\n"
      "bra WAIT_LOOP;\n"
      "WAIT_DONE:\n"
      "}\n" ::"r"(bar),
      "r"(parity)
      : "memory");
}

// Lanes 0 and 1 arrive on the barrier of CTA 0 and CTA 1 of the cluster.
__device__ __forceinline__ void bar_release(uint32_t bar, uint32_t lane, uint32_t enable) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      ".reg .b32 ra;\n"
      "setp.ne.u32 p, %2, 0;\n"
      "mapa.shared::cluster.u32 ra, %0, %1;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [ra];\n"
      "}\n" ::"r"(bar),
      "r"(lane & 1u), "r"((uint32_t)((lane < 2u) && (enable != 0u)))
      : "memory");
}

__device__ __forceinline__ uint64_t make_desc(uint32_t addr) {
  return (uint64_t)((addr & 0x3FFFFu) >> 4) | (1ull << 16) | (64ull << 32) | (1ull << 62);
}

#define ACC8(i)                                                                     \
  "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]),       \
      "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])
#define ACC128                                                                      \
  ACC8(0), ACC8(8), ACC8(16), ACC8(24), ACC8(32), ACC8(40), ACC8(48), ACC8(56),     \
      ACC8(64), ACC8(72), ACC8(80), ACC8(88), ACC8(96), ACC8(104), ACC8(112), ACC8(120)
#define ACC_REGS                                      \
  "{%0, %1, %2, %3, %4, %5, %6, %7, "                 \
  "%8, %9, %10, %11, %12, %13, %14, %15, "            \
  "%16, %17, %18, %19, %20, %21, %22, %23, "          \
  "%24, %25, %26, %27, %28, %29, %30, %31, "          \
  "%32, %33, %34, %35, %36, %37, %38, %39, "          \
  "%40, %41, %42, %43, %44, %45, %46, %47, "          \
  "%48, %49, %50, %51, %52, %53, %54, %55, "          \
  "%56, %57, %58, %59, %60, %61, %62, %63, "          \
  "%64, %65, %66, %67, %68, %69, %70, %71, "          \
  "%72, %73, %74, %75, %76, %77, %78, %79, "          \
  "%80, %81, %82, %83, %84, %85, %86, %87, "          \
  "%88, %89, %90, %91, %92, %93, %94, %95, "          \
  "%96, %97, %98, %99, %100, %101, %102, %103, "      \
  "%104, %105, %106, %107, %108, %109, %110, %111, "  \
  "%112, %113, %114, %115, %116, %117, %118, %119, "  \
  "%120, %121, %122, %123, %124, %125, %126, %127}"

__device__ __forceinline__ void mma_s8(uint32_t (&d)[128], uint64_t a, uint64_t b, int keep) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 " ACC_REGS
      ", %128, %129, p;\n"
      "}\n"
      : ACC128
      : "l"(a), "l"(b), "r"(keep));
}

__device__ __forceinline__ void mma_f16(uint32_t (&d)[128], uint64_t a, uint64_t b, int keep) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 " ACC_REGS
      ", %128, %129, p, 1, 1, 0, 0;\n"
      "}\n"
      : ACC128
      : "l"(a), "l"(b), "r"(keep));
}

__device__ __forceinline__ void pin(uint32_t (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+r"(d[i])::"memory");
}

__device__ __forceinline__ void tile_of(int t, int rank, int& mblk, int& nblk) {
  const int g = t / (kGroup * 16);
  const int r = t % (kGroup * 16);
  mblk = (g * kGroup + r % kGroup) * 2 + rank;  // block of 128 rows
  nblk = r / kGroup;                            // block of 256 columns
}

// ---------------------------------------------------------------------------
// Persistent GEMM
// ---------------------------------------------------------------------------
__global__ void __launch_bounds__(384, 1)
gemm_kernel(const __grid_constant__ CUtensorMap map_a, const __grid_constant__ CUtensorMap map_b,
            const __grid_constant__ CUtensorMap map_o, const float* __restrict__ x, uint8_t* xp,
            float* rows, const float2* __restrict__ cols, int* ready) {
  extern __shared__ __align__(1024) uint8_t smem[];
  const uint32_t sb = (uint32_t)__cvta_generic_to_shared(smem);
  const uint32_t full = sb + kBarOff;
  const uint32_t empty = full + 32;
  const int warp = __shfl_sync(0xffffffffu, (int)(threadIdx.x >> 5), 0);
  const int lane = threadIdx.x & 31;
  const int rank = blockIdx.x & 1;
  const int first = blockIdx.x >> 1;
  const int stride = gridDim.x >> 1;

  if (threadIdx.x == 0) {
#pragma unroll
    for (int s = 0; s < 4; ++s) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(full + 8 * s) : "memory");
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 16;" ::"r"(empty + 8 * s) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");

  if (warp >= 8) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 88;");
    if (warp == 8) {
      // TMA producer
      if (lane == 0) {
#pragma unroll 1
        for (int t = first; t < kTiles; t += stride) {
          int mblk, nblk;
          tile_of(t, rank, mblk, nblk);
          if (mblk * 128 >= kPreRows) {
            while (true) {
              int v;
              asm volatile("ld.acquire.gpu.global.s32 %0, [%1];"
                           : "=r"(v)
                           : "l"(ready + mblk)
                           : "memory");
              if (v >= 128) break;
              __nanosleep(100);
            }
            asm volatile("fence.proxy.async;" ::: "memory");
          }
          const int ya = mblk * 16384;
          const int yb = (nblk * 2 + rank) * 16384;
#pragma unroll 1
          for (int kb = 0; kb < 128; ++kb) {
            const int s = kb & 3;
            bar_wait(empty + 8 * s, ((kb >> 2) & 1) ^ 1);
            const uint32_t bar = full + 8 * s;
            const uint32_t dst = sb + s * kStageBytes;
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar),
                         "r"(49152)
                         : "memory");
            asm volatile(
                "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                ".multicast::cluster [%0], [%1, {%3, %4}], [%2], %5;" ::"r"(dst + 16384 +
                                                                           rank * 16384),
                "l"(reinterpret_cast<uint64_t>(&map_b)), "r"(bar), "r"(0), "r"(yb + kb * 128),
                "h"((uint16_t)3)
                : "memory");
            asm volatile(
                "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                " [%0], [%1, {%3, %4}], [%2];" ::"r"(dst),
                "l"(reinterpret_cast<uint64_t>(&map_a)), "r"(bar), "r"(0), "r"(ya + kb * 128)
                : "memory");
          }
        }
        // Stay alive until both CTAs have released every stage.
#pragma unroll 1
        for (int s = 0; s < 4; ++s) bar_wait(empty + 8 * s, 1);
      }
    } else {
      // Spare warps split the rows that later tiles need.
      const int step = (int)gridDim.x * 3;
#pragma unroll 1
      for (int row = kPreRows + (int)blockIdx.x * 3 + (warp - 9); row < kM; row += step) {
        const float inv = split_row<false>(x, xp, row, lane);
        if (lane == 0) rows[row] = inv;
        asm volatile("fence.proxy.async;" ::: "memory");
        __threadfence();
        __syncwarp();
        if (lane == 0)
          asm volatile("red.release.gpu.global.add.s32 [%0], %1;" ::"l"(ready + (row >> 7)), "r"(1)
                       : "memory");
        __syncwarp();
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 208;");
    const uint64_t desc_a = make_desc(sb + (warp >> 2) * 8192);
    const uint64_t desc_b = make_desc(sb + 16384);
    const int r = lane >> 2;
    const int q = lane & 3;
    uint32_t d[128];
#pragma unroll
    for (int i = 0; i < 128; ++i) d[i] = 0;

#pragma unroll 1
    for (int t = first; t < kTiles; t += stride) {
      int mblk, nblk;
      tile_of(t, rank, mblk, nblk);
      const float2 col = __ldg(cols + nblk * 256 + threadIdx.x);

      // Cross terms, exact in int32.
      pin(d);
#pragma unroll 1
      for (int kb = 0; kb < 64; ++kb) {
        const int s = kb & 3;
        bar_wait(full + 8 * s, (kb >> 2) & 1);
        const uint64_t a = desc_a + (uint64_t)(s * (kStageBytes >> 4));
        const uint64_t b = desc_b + (uint64_t)(s * (kStageBytes >> 4));
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        mma_s8(d, a, b, kb);
        mma_s8(d, a + 2, b + 2, 1);
        mma_s8(d, a + 4, b + 4, 1);
        mma_s8(d, a + 6, b + 6, 1);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        bar_release(empty + 8 * ((kb + 3) & 3), lane, kb);
      }
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      pin(d);
      bar_release(empty + 24, lane, 1);

      // Every warp has left the previous epilogue by now.
      asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(sb + kColOff + threadIdx.x * 8),
                   "f"(col.x), "f"(col.y)
                   : "memory");
      const int row0 = mblk * 128 + warp * 16;
      float s0, s1;
      asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];"
                   : "=f"(s0)
                   : "l"(rows + row0 + r)
                   : "memory");
      asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];"
                   : "=f"(s1)
                   : "l"(rows + row0 + r + 8)
                   : "memory");

#pragma unroll
      for (int i = 0; i < 128; ++i) asm volatile("cvt.rn.f32.s32 %0, %0;" : "+r"(d[i]));
      pin(d);

      // Head product, accumulated on top in float32.
#pragma unroll 1
      for (int kb = 0; kb < 64; ++kb) {
        const int s = kb & 3;
        bar_wait(full + 8 * s, (kb >> 2) & 1);
        const uint64_t a = desc_a + (uint64_t)(s * (kStageBytes >> 4));
        const uint64_t b = desc_b + (uint64_t)(s * (kStageBytes >> 4));
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        mma_f16(d, a, b, 1);
        mma_f16(d, a + 2, b + 2, 1);
        mma_f16(d, a + 4, b + 4, 1);
        mma_f16(d, a + 6, b + 6, 1);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        bar_release(empty + 8 * ((kb + 3) & 3), lane, kb);
      }
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      pin(d);
      bar_release(empty + 24, lane, 1);
      asm volatile("bar.sync 1, 256;" ::: "memory");

      // Epilogue: each warp streams 16 x 32 pieces through two small buffers.
#pragma unroll
      for (int c = 0; c < 8; ++c) {
        const uint32_t buf = sb + kOutOff + warp * 4096 + (c & 1) * 2048;
        float4 cb[4];
#pragma unroll
        for (int j = 0; j < 4; ++j)
          asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                       : "=f"(cb[j].x), "=f"(cb[j].y), "=f"(cb[j].z), "=f"(cb[j].w)
                       : "r"(sb + kColOff + (c * 4 + j) * 64 + q * 16)
                       : "memory");
        if (lane == 0) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
        __syncwarp();
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const int i = (c * 4 + j) * 4;
          const float v0 = fmaf(__uint_as_float(d[i]) * s0, cb[j].x, cb[j].y);
          const float v1 = fmaf(__uint_as_float(d[i + 1]) * s0, cb[j].z, cb[j].w);
          const float v2 = fmaf(__uint_as_float(d[i + 2]) * s1, cb[j].x, cb[j].y);
          const float v3 = fmaf(__uint_as_float(d[i + 3]) * s1, cb[j].z, cb[j].w);
          const uint32_t addr = buf + r * 128 + (((2 * j + (q >> 1)) ^ r) << 4) + (q & 1) * 8;
          asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(addr), "f"(v0), "f"(v1)
                       : "memory");
          asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(addr + 1024), "f"(v2), "f"(v3)
                       : "memory");
        }
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncwarp();
        if (lane == 0) {
          asm volatile(
              "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];" ::"l"(
                  reinterpret_cast<uint64_t>(&map_o)),
              "r"(buf), "r"(nblk * 256 + c * 32), "r"(row0)
              : "memory");
          asm volatile("cp.async.bulk.commit_group;" ::: "memory");
        }
      }
      __syncwarp();
    }
    if (lane == 0) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  }
}

// ---------------------------------------------------------------------------
// Host
// ---------------------------------------------------------------------------
static uint8_t* g_xp = nullptr;
static uint8_t* g_wp = nullptr;
static float* g_rows = nullptr;
static float2* g_cols = nullptr;
static int* g_ready = nullptr;
static CUtensorMap g_map_a, g_map_b;
static int g_clusters = kClusters;
static bool g_prepared = false;

static void packed_map(CUtensorMap* map, void* ptr, int nrows) {
  cuuint64_t dims[2] = {128, (cuuint64_t)nrows * 128};
  cuuint64_t strides[1] = {128};
  cuuint32_t box[2] = {128, 128};
  cuuint32_t es[2] = {1, 1};
  cuTensorMapEncodeTiled(
      map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, ptr, dims, strides, box, es,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      kPromote ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static void fill_config(cudaLaunchConfig_t* cfg, cudaLaunchAttribute* attr, int clusters,
                        cudaStream_t stream) {
  attr->id = cudaLaunchAttributeClusterDimension;
  attr->val.clusterDim.x = 2;
  attr->val.clusterDim.y = 1;
  attr->val.clusterDim.z = 1;
  cfg->gridDim = dim3(2 * clusters);
  cfg->blockDim = dim3(384);
  cfg->dynamicSmemBytes = kSmemBytes;
  cfg->stream = stream;
  cfg->attrs = attr;
  cfg->numAttrs = 1;
}

static void init_once(cudaStream_t stream) {
  if (g_xp) return;
  cudaMalloc(&g_xp, (size_t)kM * kK * 4);
  cudaMalloc(&g_wp, (size_t)kN * kK * 4);
  cudaMalloc(&g_rows, kM * sizeof(float));
  cudaMalloc(&g_cols, kN * sizeof(float2));
  cudaMalloc(&g_ready, 128 * sizeof(int));
  packed_map(&g_map_a, g_xp, kM);
  packed_map(&g_map_b, g_wp, kN);
  cudaFuncSetAttribute(gemm_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
  cudaLaunchConfig_t cfg = {};
  cudaLaunchAttribute attr = {};
  fill_config(&cfg, &attr, kClusters, stream);
  int n = 0;
  if (cudaOccupancyMaxActiveClusters(&n, gemm_kernel, &cfg) == cudaSuccess && n > 0) {
    g_clusters = n < kClusters ? n : kClusters;
  } else {
    cudaGetLastError();
    g_clusters = 64;
  }
}

extern "C" void prepare(const float* x, const float* matmul_weight, const float* matmul_bias,
                        float* out, cudaStream_t stream) {
  init_once(stream);
  split_w_kernel<<<kN / 4, 128, 0, stream>>>(matmul_weight, matmul_bias, g_wp, g_cols);
  g_prepared = true;
}

extern "C" void run(const float* x, const float* matmul_weight, const float* matmul_bias,
                    float* out, cudaStream_t stream) {
  init_once(stream);
  if (!g_prepared)
    split_w_kernel<<<kN / 4, 128, 0, stream>>>(matmul_weight, matmul_bias, g_wp, g_cols);

  CUtensorMap map_o;
  cuuint64_t dims[2] = {(cuuint64_t)kN, (cuuint64_t)kM};
  cuuint64_t strides[1] = {(cuuint64_t)kN * 4};
  cuuint32_t box[2] = {32, 16};
  cuuint32_t es[2] = {1, 1};
  cuTensorMapEncodeTiled(&map_o, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, out, dims, strides, box, es,
                         CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                         CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);

  cudaLaunchConfig_t cfg = {};
  cudaLaunchAttribute attr = {};
  fill_config(&cfg, &attr, g_clusters, stream);

  split_x_kernel<<<kPreRows / 4, 128, 0, stream>>>(x, g_xp, g_rows, g_ready);
  cudaLaunchKernelEx(&cfg, gemm_kernel, g_map_a, g_map_b, map_o, x, g_xp, g_rows,
                     (const float2*)g_cols, g_ready);
}
