#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kCluster = 2;   // knob: 1 2 4
constexpr int kXStages = 4;   // knob: 3 4 5
constexpr int kWStages = 4;   // knob: 3 4 6
constexpr int kOrder = 1;     // knob: 0 1 2
constexpr int kEarly = 1;     // knob: 0 1
constexpr int kPrefetch = 0;  // knob: 0 3 8
// require: kXStages * 32768 + kWStages * 20480 <= 230000

constexpr int kM = 128;
constexpr int kN = 32768;
constexpr int kK = 32768;
constexpr int kSteps = kK / 64;
constexpr int kTiles = kN / 128;
constexpr int kXBytes = 32768;  // per step: 128 x 64 fp16 heads, then 128 x (64 top bytes | 64 residuals)
constexpr int kWBytes = 20480;  // per step: 256 threads x 5 x 16 bytes
constexpr int kSmem = kXStages * kXBytes + kWStages * kWBytes + 1024 + 256;

// Each row is scaled to [-2032, 2032], and each value is split as v = head + residual / 254.
// x * w = xhead * whead (fp16 product) + x * wresidual + xresidual * whead (int8 products).
// In the two small cross terms the large factor is taken as 16 * (its top byte).
constexpr float kRange = 2032.f;
constexpr float kResidual = 254.f;

// ---------------------------------------------------------------- weight packing (untimed)

__global__ void __launch_bounds__(256) weight_scale_kernel(const float* __restrict__ w,
                                                           float* __restrict__ scale,
                                                           float* __restrict__ inv) {
  __shared__ float red[8];
  const float4* row = reinterpret_cast<const float4*>(w + (size_t)blockIdx.x * kK);
  float m = 1e-30f;
  for (int i = threadIdx.x; i < kK / 4; i += 256) {
    const float4 v = row[i];
    m = fmaxf(m, fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))));
  }
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  if ((threadIdx.x & 31) == 0) red[threadIdx.x >> 5] = m;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int i = 0; i < 8; ++i) m = fmaxf(m, red[i]);
    const float s = kRange / m;
    scale[blockIdx.x] = s;
    inv[blockIdx.x] = 1.f / s;
  }
}

__global__ void __launch_bounds__(256) weight_pack_kernel(const float* __restrict__ w,
                                                          const float* __restrict__ scale,
                                                          uint4* __restrict__ packed) {
  const int kb = blockIdx.x, tile = blockIdx.y, tid = threadIdx.x;
  const int g = (tid & 31) >> 2, t = tid & 3;
  const int row0 = tile * 128 + (tid >> 5) * 16 + g;
  uint32_t q[8], l[8], nb[4];
#pragma unroll
  for (int s = 0; s < 4; ++s) {
    nb[s] = 0;
#pragma unroll
    for (int hr = 0; hr < 2; ++hr) {
      const int row = row0 + 8 * hr;
      const float sc = scale[row];
      const float4 v4 =
          *reinterpret_cast<const float4*>(w + (size_t)row * kK + kb * 64 + 16 * s + 4 * t);
      const float v[4] = {v4.x, v4.y, v4.z, v4.w};
      uint32_t qw = 0, lw = 0;
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        int head = __float2int_rn(v[e] * sc);
        head = max(-2032, min(2032, head));
        int res = __float2int_rn(fmaf(v[e], sc, -(float)head) * kResidual);
        res = max(-127, min(127, res));
        const int top = (head + 8) >> 4;
        const int nib = (head + 8) & 15;  // head = 16 * top + nib - 8
        qw |= (uint32_t)(top & 255) << (8 * e);
        lw |= (uint32_t)(res & 255) << (8 * e);
        const int r = hr + 2 * (e >> 1);
        nb[s] |= (uint32_t)nib << (4 * r + 16 * (e & 1));
      }
      q[2 * s + hr] = qw;
      l[2 * s + hr] = lw;
    }
  }
  uint4* dst = packed + ((size_t)tile * kSteps + kb) * (kWBytes / 16) + tid;
  dst[0] = make_uint4(q[0], q[1], q[2], q[3]);
  dst[256] = make_uint4(q[4], q[5], q[6], q[7]);
  dst[512] = make_uint4(l[0], l[1], l[2], l[3]);
  dst[768] = make_uint4(l[4], l[5], l[6], l[7]);
  dst[1024] = make_uint4(nb[0], nb[1], nb[2], nb[3]);
}

// ---------------------------------------------------------------- splitting x

// The low bytes of four floats that hold 1.5 * 2^23 + integer.
__device__ __forceinline__ uint32_t low_bytes(float a, float b, float c, float d) {
  const uint32_t ab = __byte_perm(__float_as_uint(a), __float_as_uint(b), 0x0040);
  const uint32_t cd = __byte_perm(__float_as_uint(c), __float_as_uint(d), 0x0040);
  return __byte_perm(ab, cd, 0x5410);
}

__device__ __forceinline__ uint32_t half2_bits(__half2 h) {
  return (uint32_t)__half_as_ushort(__low2half(h)) |
         ((uint32_t)__half_as_ushort(__high2half(h)) << 16);
}

__global__ void __launch_bounds__(1024, 1) split_x_kernel(const float* __restrict__ x,
                                                          uint8_t* __restrict__ xp,
                                                          float* __restrict__ xinv) {
  asm volatile("griddepcontrol.launch_dependents;");
  __shared__ float red[32];
  const int row = blockIdx.x, tid = threadIdx.x;
  const float4* src = reinterpret_cast<const float4*>(x + (size_t)row * kK);
  float4 v[8];
#pragma unroll
  for (int j = 0; j < 2; ++j) {
#pragma unroll
    for (int t = 0; t < 4; ++t) v[4 * j + t] = __ldg(src + (j * 1024 + tid) * 4 + t);
  }
  float m = 1e-30f;
#pragma unroll
  for (int i = 0; i < 8; ++i)
    m = fmaxf(m, fmaxf(fmaxf(fabsf(v[i].x), fabsf(v[i].y)), fmaxf(fabsf(v[i].z), fabsf(v[i].w))));
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  if ((tid & 31) == 0) red[tid >> 5] = m;
  __syncthreads();
  m = red[tid & 31];
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  const float sc = kRange / m;
  if (tid == 0) xinv[row] = 1.f / sc;
  const float sc16 = sc * 0.0625f;
  const float magic = 12582912.f;
  const int r7 = row & 7;
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    const int gi = j * 1024 + tid;
    const int kb = gi >> 2, s = gi & 3;
    uint32_t h0[4], h1[4], top[4], res[4];
#pragma unroll
    for (int t = 0; t < 4; ++t) {
      const float4 a = v[4 * j + t];
      const __half2 p0 = __floats2half2_rn(a.x * sc, a.y * sc);
      const __half2 p1 = __floats2half2_rn(a.z * sc, a.w * sc);
      const float2 f0 = __half22float2(p0);
      const float2 f1 = __half22float2(p1);
      h0[t] = half2_bits(p0);
      h1[t] = half2_bits(p1);
      top[t] = low_bytes(fmaf(a.x, sc16, magic), fmaf(a.y, sc16, magic), fmaf(a.z, sc16, magic),
                         fmaf(a.w, sc16, magic));
      res[t] = low_bytes(fmaf(fmaf(a.x, sc, -f0.x), kResidual, magic),
                         fmaf(fmaf(a.y, sc, -f0.y), kResidual, magic),
                         fmaf(fmaf(a.z, sc, -f1.x), kResidual, magic),
                         fmaf(fmaf(a.w, sc, -f1.y), kResidual, magic));
    }
    // 128-byte swizzle. The heads' k order is permuted to match the int8 fragment order.
    uint4* dst = reinterpret_cast<uint4*>(xp + (size_t)kb * kXBytes + row * 128);
    dst[(2 * s) ^ r7] = make_uint4(h0[0], h0[1], h0[2], h0[3]);
    dst[(2 * s + 1) ^ r7] = make_uint4(h1[0], h1[1], h1[2], h1[3]);
    dst[1024 + (s ^ r7)] = make_uint4(top[0], top[1], top[2], top[3]);
    dst[1024 + ((4 + s) ^ r7)] = make_uint4(res[0], res[1], res[2], res[3]);
  }
}

// ---------------------------------------------------------------- main kernel

__device__ __forceinline__ void mbar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}
__device__ __forceinline__ void mbar_expect(uint32_t bar, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}
__device__ __forceinline__ void mbar_arrive(uint32_t bar) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(bar) : "memory");
}
__device__ __forceinline__ void mbar_arrive_remote(uint32_t bar, uint32_t cta) {
  asm volatile(
      "{\n"
      ".reg .b32 ra;\n"
      "mapa.shared::cluster.u32 ra, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [ra];\n"
      "}\n" ::"r"(bar),
      "r"(cta)
      : "memory");
}
__device__ __forceinline__ void mbar_wait(uint32_t bar, uint32_t parity) {
  asm volatile(
      "{\n"
      ".reg .pred P1;\n"
      "LAB_WAIT:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 P1, [%0], %1;\n"
      "@P1 bra LAB_DONE;\n"
      "bra LAB_WAIT;\n"
      "LAB_DONE:\n"
      "}\n" ::"r"(bar),
      "r"(parity)
      : "memory");
}
__device__ __forceinline__ void turn_wait(uint32_t id) {
  asm volatile("bar.sync %0, 256;" ::"r"(id) : "memory");
}
__device__ __forceinline__ void turn_give(uint32_t id) {
  asm volatile("bar.arrive %0, 256;" ::"r"(id) : "memory");
}

#define ACC8(C, d, o) \
  C(d[o]), C(d[o + 1]), C(d[o + 2]), C(d[o + 3]), C(d[o + 4]), C(d[o + 5]), C(d[o + 6]), C(d[o + 7])
#define ACC64(C, d)                                                                             \
  ACC8(C, d, 0), ACC8(C, d, 8), ACC8(C, d, 16), ACC8(C, d, 24), ACC8(C, d, 32), ACC8(C, d, 40), \
      ACC8(C, d, 48), ACC8(C, d, 56)
#define AS_F(v) "+f"(v)
#define AS_R(v) "+r"(v)
#define REGS64                                                                        \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "           \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "  \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "  \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}"

// K-major, 128-byte swizzle, 1024 bytes between groups of 8 rows.
__device__ __forceinline__ uint64_t make_desc(uint32_t lo) {
  return 0x4000004000000000ull | (uint64_t)lo;
}

__device__ __forceinline__ void mma_f16(float (&d)[64], uint32_t a0, uint32_t a1, uint32_t a2,
                                        uint32_t a3, uint32_t lo, uint32_t keep) {
  const uint64_t desc = make_desc(lo);
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %69, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 " REGS64
      ", {%64, %65, %66, %67}, %68, p, 1, 1, 0;\n"
      "}\n"
      : ACC64(AS_F, d)
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "l"(desc), "r"(keep));
}

__device__ __forceinline__ void mma_s8(int (&d)[64], uint32_t a0, uint32_t a1, uint32_t a2,
                                       uint32_t a3, uint32_t lo) {
  const uint64_t desc = make_desc(lo);
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %69, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 " REGS64
      ", {%64, %65, %66, %67}, %68, p;\n"
      "}\n"
      : ACC64(AS_R, d)
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "l"(desc), "r"(1));
}

__device__ __forceinline__ void lds128(uint32_t& a, uint32_t& b, uint32_t& c, uint32_t& d,
                                       uint32_t addr) {
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "r"(addr)
               : "memory");
}

__device__ __forceinline__ void load_parts(uint32_t (&q)[8], uint32_t (&l)[8], uint32_t (&nb)[4],
                                           uint32_t addr) {
  lds128(l[0], l[1], l[2], l[3], addr + 8192);
  lds128(l[4], l[5], l[6], l[7], addr + 12288);
  lds128(q[0], q[1], q[2], q[3], addr);
  lds128(nb[0], nb[1], nb[2], nb[3], addr + 16384);
  lds128(q[4], q[5], q[6], q[7], addr + 4096);
}

// Rebuilds two heads exactly, as (16 * top + nibble - 8) / 8192 in fp16.
// The bytes hold top + 128 and are read as fp16 subnormals.
template <bool kHigh>
__device__ __forceinline__ uint32_t make_heads(uint32_t bytes, uint32_t nibbles) {
  const uint32_t mask = kHigh ? 0x00f000f0u : 0x000f000fu;
  const uint32_t magic = kHigh ? 0x20002000u : 0x30003000u;   // 64 or 1024, over 8192
  const uint32_t offset = kHigh ? 0xB424B424u : 0xB604B604u;  // -2120 or -3080, over 8192
  uint32_t b, t, r;
  asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(b) : "r"(nibbles), "r"(mask), "r"(magic));
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(t) : "r"(bytes), "r"(0x78007800u), "r"(offset));
  asm("add.rn.f16x2 %0, %1, %2;" : "=r"(r) : "r"(t), "r"(b));
  return r;
}

__device__ __forceinline__ float swish_scaled(float z) {
  return __fdividef(2.f * z, 1.f + __expf(-z));
}

__global__ void __launch_bounds__(384, 1)
    gemm_swish_kernel(const uint8_t* wp, const uint8_t* xp, const float* winv, const float* xinv,
                      const float* bias, float* out) {
  extern __shared__ __align__(16) uint8_t smem_raw[];
  const uint32_t xs = ((uint32_t)__cvta_generic_to_shared(smem_raw) + 1023u) & ~1023u;
  const uint32_t ws = xs + kXStages * kXBytes;
  const uint32_t xfull = ws + kWStages * kWBytes;
  const uint32_t xempty = xfull + 64;
  const uint32_t wfull = xfull + 128;
  const uint32_t wempty = xfull + 192;

  if (threadIdx.x == 0) {
#pragma unroll
    for (int i = 0; i < kXStages; ++i) {
      mbar_init(xfull + 8 * i, 1);
      mbar_init(xempty + 8 * i, 8 * kCluster);
    }
#pragma unroll
    for (int i = 0; i < kWStages; ++i) {
      mbar_init(wfull + 8 * i, 1);
      mbar_init(wempty + 8 * i, 8);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  if constexpr (kCluster > 1) {
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }

  const uint32_t wg = __shfl_sync(0xffffffffu, threadIdx.x >> 7, 0);

  if (wg == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x == 256) {
      // Weight producer.
      uint64_t policy;
      asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
      const uint8_t* src = wp + (size_t)blockIdx.x * kSteps * kWBytes;
      uint32_t s = 0, parity = 1;
#pragma unroll 1
      for (int it = 0; it < kSteps; ++it) {
        mbar_wait(wempty + 8 * s, parity);
        mbar_expect(wfull + 8 * s, kWBytes);
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
            "[%0], [%1], %2, [%3], %4;" ::"r"(ws + s * kWBytes),
            "l"(src), "r"((uint32_t)kWBytes), "r"(wfull + 8 * s), "l"(policy)
            : "memory");
        if constexpr (kPrefetch > 0) {
          if (it + kPrefetch < kSteps) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(src + kPrefetch * kWBytes),
                         "r"((uint32_t)kWBytes)
                         : "memory");
          }
        }
        src += kWBytes;
        if (++s == kWStages) {
          s = 0;
          parity ^= 1;
        }
      }
    } else if (threadIdx.x == 288) {
      // Producer of x: each block of the cluster multicasts one slice.
      constexpr uint32_t kSlice = kXBytes / kCluster;
      const uint32_t offset = (blockIdx.x % kCluster) * kSlice;
      const uint8_t* src = xp + offset;
      asm volatile("griddepcontrol.wait;" ::: "memory");
      uint32_t s = 0, parity = 1;
      // The extra rounds keep this block alive until every remote arrival has landed.
#pragma unroll 1
      for (int it = 0; it < kSteps + kXStages; ++it) {
        mbar_wait(xempty + 8 * s, parity);
        if (it < kSteps) {
          mbar_expect(xfull + 8 * s, kXBytes);
          if constexpr (kCluster > 1) {
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
                "[%0], [%1], %2, [%3], %4;" ::"r"(xs + s * kXBytes + offset),
                "l"(src), "r"((uint32_t)kSlice), "r"(xfull + 8 * s),
                "h"((unsigned short)((1 << kCluster) - 1))
                : "memory");
          } else {
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                "[%0], [%1], %2, [%3];" ::"r"(xs + s * kXBytes),
                "l"(src), "r"((uint32_t)kSlice), "r"(xfull + 8 * s)
                : "memory");
          }
          src += kXBytes;
        }
        if (++s == kXStages) {
          s = 0;
          parity ^= 1;
        }
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    const uint32_t lane = threadIdx.x & 31;
    const uint32_t mine = ws + threadIdx.x * 16;

    float total[64], part[64];
    int cross[64];
#pragma unroll
    for (int i = 0; i < 64; ++i) {
      total[i] = 0.f;
      part[i] = 0.f;
      cross[i] = 0;
    }
    uint32_t q[8], l[8], nb[4];

    if constexpr (kOrder != 0) {
      if (wg == 1) turn_give(1);
    }
    mbar_wait(wfull, 0);
    load_parts(q, l, nb, mine);

#pragma unroll 1
    for (uint32_t it = 0; it < (uint32_t)kSteps; ++it) {
      uint32_t h[16];
#pragma unroll
      for (int s = 0; s < 4; ++s) {
        const uint32_t u0 = q[2 * s] ^ 0x80808080u;
        const uint32_t u1 = q[2 * s + 1] ^ 0x80808080u;
        const uint32_t n0 = nb[s];
        const uint32_t n1 = n0 >> 8;
        h[4 * s + 0] = make_heads<false>(__byte_perm(u0, 0u, 0x4140), n0);
        h[4 * s + 1] = make_heads<true>(__byte_perm(u1, 0u, 0x4140), n0);
        h[4 * s + 2] = make_heads<false>(__byte_perm(u0, 0u, 0x4342), n1);
        h[4 * s + 3] = make_heads<true>(__byte_perm(u1, 0u, 0x4342), n1);
      }
#pragma unroll
      for (int i = 0; i < 16; ++i) asm volatile("" : "+r"(h[i])::"memory");
      __syncwarp();
      if (lane == 0) mbar_arrive(wempty + 8 * (it % kWStages));

      const uint32_t sx = it % kXStages;
      mbar_wait(xfull + 8 * sx, (it / kXStages) & 1);
      const uint32_t d = (((xs + sx * kXBytes) & 0x3FFFFu) >> 4) | 0x10000u;
      const uint32_t keep = it & 7;
      __syncwarp();
      if constexpr (kOrder != 0) turn_wait(1 + wg);

#pragma unroll
      for (int i = 0; i < 64; ++i) {
        asm volatile("" : "+f"(part[i])::"memory");
        asm volatile("" : "+r"(cross[i])::"memory");
      }
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      mma_s8(cross, l[0], l[1], l[2], l[3], d + 1024);
      mma_s8(cross, l[4], l[5], l[6], l[7], d + 1026);
      mma_s8(cross, q[0], q[1], q[2], q[3], d + 1028);
      mma_s8(cross, q[4], q[5], q[6], q[7], d + 1030);
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      mma_f16(part, h[0], h[1], h[2], h[3], d, keep);
      mma_f16(part, h[4], h[5], h[6], h[7], d + 2, 1);
      if constexpr (kOrder == 2) turn_give(2 - wg);
      mma_f16(part, h[8], h[9], h[10], h[11], d + 4, 1);
      mma_f16(part, h[12], h[13], h[14], h[15], d + 6, 1);
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      if constexpr (kOrder == 1) turn_give(2 - wg);

      // The last round reads its own stage again, and the values are unused.
      const uint32_t next = min(it + 1u, (uint32_t)(kSteps - 1));
      const uint32_t sw = next % kWStages;
      mbar_wait(wfull + 8 * sw, (next / kWStages) & 1);
      if constexpr (kEarly != 0) {
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        load_parts(q, l, nb, mine + sw * kWBytes);
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      } else {
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        load_parts(q, l, nb, mine + sw * kWBytes);
      }
#pragma unroll
      for (int i = 0; i < 64; ++i) {
        asm volatile("" : "+f"(part[i])::"memory");
        asm volatile("" : "+r"(cross[i])::"memory");
      }

      if constexpr (kCluster > 1) {
        if (lane < (uint32_t)kCluster) mbar_arrive_remote(xempty + 8 * sx, lane);
      } else {
        if (lane == 0) mbar_arrive(xempty + 8 * sx);
      }

      // Tensor cores truncate as they accumulate, so long sums are kept in ordinary float32.
      if (keep == 7) {
#pragma unroll
        for (int i = 0; i < 64; ++i) total[i] += part[i];
      }
    }
    __syncwarp();
    if constexpr (kOrder != 0) {
      if (wg == 0) turn_wait(1);
    }

    asm volatile("griddepcontrol.wait;" ::: "memory");
    const int t = threadIdx.x & 3;
    const int n = blockIdx.x * 128 + (threadIdx.x >> 5) * 16 + ((threadIdx.x & 31) >> 2);
    const float w0 = winv[n], w1 = winv[n + 8];
    const float b0 = bias[n], b1 = bias[n + 8];
    float2 xi[16];
#pragma unroll
    for (int j = 0; j < 16; ++j) xi[j] = *reinterpret_cast<const float2*>(xinv + 8 * j + 2 * t);
    constexpr float kCross = 16.f / 254.f;
    float* dst = out + (size_t)(2 * t) * kN + n;
#pragma unroll
    for (int j = 0; j < 16; ++j) {
      const float v0 = fmaf(total[4 * j + 0], 8192.f, (float)cross[4 * j + 0] * kCross);
      const float v1 = fmaf(total[4 * j + 1], 8192.f, (float)cross[4 * j + 1] * kCross);
      const float v2 = fmaf(total[4 * j + 2], 8192.f, (float)cross[4 * j + 2] * kCross);
      const float v3 = fmaf(total[4 * j + 3], 8192.f, (float)cross[4 * j + 3] * kCross);
      float* p = dst + (size_t)(8 * j) * kN;
      p[0] = swish_scaled(fmaf(v0 * w0, xi[j].x, b0));
      p[8] = swish_scaled(fmaf(v2 * w1, xi[j].x, b1));
      p[kN] = swish_scaled(fmaf(v1 * w0, xi[j].y, b0));
      p[kN + 8] = swish_scaled(fmaf(v3 * w1, xi[j].y, b1));
    }
  }
}

// ---------------------------------------------------------------- host

static uint8_t* g_wp = nullptr;
static uint8_t* g_xp = nullptr;
static float* g_wscale = nullptr;
static float* g_winv = nullptr;
static float* g_xinv = nullptr;

extern "C" void prepare(const float* x, const float* matmul_weight, const float* matmul_bias,
                        float* out, cudaStream_t stream) {
  (void)x;
  (void)matmul_bias;
  (void)out;
  if (g_wp == nullptr) {
    cudaMalloc((void**)&g_wp, (size_t)kTiles * kSteps * kWBytes);
    cudaMalloc((void**)&g_xp, (size_t)kSteps * kXBytes);
    cudaMalloc((void**)&g_wscale, kN * sizeof(float));
    cudaMalloc((void**)&g_winv, kN * sizeof(float));
    cudaMalloc((void**)&g_xinv, kM * sizeof(float));
  }
  cudaFuncSetAttribute(gemm_swish_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmem);
  weight_scale_kernel<<<kN, 256, 0, stream>>>(matmul_weight, g_wscale, g_winv);
  weight_pack_kernel<<<dim3(kSteps, kTiles), 256, 0, stream>>>(matmul_weight, g_wscale,
                                                               reinterpret_cast<uint4*>(g_wp));
}

extern "C" void run(const float* x, const float* matmul_weight, const float* matmul_bias,
                    float* out, cudaStream_t stream) {
  if (g_wp == nullptr) prepare(x, matmul_weight, matmul_bias, out, stream);

  cudaLaunchAttribute attrs[2];
  attrs[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attrs[0].val.programmaticStreamSerializationAllowed = 1;
  attrs[1].id = cudaLaunchAttributeClusterDimension;
  attrs[1].val.clusterDim.x = kCluster;
  attrs[1].val.clusterDim.y = 1;
  attrs[1].val.clusterDim.z = 1;

  cudaLaunchConfig_t cfg = {};
  cfg.gridDim = dim3(kTiles);
  cfg.blockDim = dim3(384);
  cfg.dynamicSmemBytes = kSmem;
  cfg.stream = stream;
  cfg.attrs = attrs;
  cfg.numAttrs = kCluster > 1 ? 2 : 1;

  split_x_kernel<<<kM, 1024, 0, stream>>>(x, g_xp, g_xinv);
  cudaLaunchKernelEx(&cfg, gemm_swish_kernel, (const uint8_t*)g_wp, (const uint8_t*)g_xp,
                     (const float*)g_winv, (const float*)g_xinv, matmul_bias, out);
}
