#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kWStages = 5;  // knob: 3 4 5
constexpr int kXStages = 4;  // knob: 3 4
constexpr int kPrefetch = 3;  // knob: 0 2 3 4 6 8
constexpr int kLag = 1;  // knob: 0 1
constexpr int kEvictFirst = 1;  // knob: 0 1
constexpr int kDelayStart = 1;  // knob: 0 1

constexpr int kK = 16384;
constexpr int kOut = 8192;
constexpr int kCtas = 128;
constexpr int kWBytes = 32768;  // 256 rows x (32 heads + 32 residuals)
constexpr int kXBytes = 16384;  // 128 rows x (32 heads + 32 residuals)
constexpr int kPromote = 16;    // stages between promotions (512 of K)
constexpr size_t kWStep = (size_t)kCtas * kWBytes;

constexpr int kOffX = kWStages * kWBytes;
constexpr int kOffScale = kOffX + kXStages * kXBytes;
constexpr int kOffBias = kOffScale + 1024;
constexpr int kOffRed = kOffBias + 1024;
constexpr int kOffFullW = kOffRed + 64;
constexpr int kOffEmptyW = kOffFullW + 64;
constexpr int kOffFullX = kOffEmptyW + 64;
constexpr int kOffEmptyX = kOffFullX + 64;
constexpr int kOffReady = kOffEmptyX + 64;
constexpr int kOffGo = kOffReady + 8;
constexpr int kSmem = kOffReady + 64;

__device__ __forceinline__ void mbar_init(uint32_t a, uint32_t n) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(a), "r"(n) : "memory");
}
__device__ __forceinline__ void mbar_wait(uint32_t a, uint32_t parity) {
  asm volatile(
      "{\n"
      ".reg .pred P1;\n"
      "LAB_WAIT:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 P1, [%0], %1;\n"
      "@P1 bra LAB_DONE;\n"
      "bra LAB_WAIT;\n"
      "LAB_DONE:\n"
      "}\n" ::"r"(a), "r"(parity)
      : "memory");
}
__device__ __forceinline__ void mbar_arrive(uint32_t a) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(a) : "memory");
}
__device__ __forceinline__ void mbar_arrive_cluster(uint32_t a, uint32_t cta) {
  asm volatile(
      "{\n"
      ".reg .b32 ra;\n"
      "mapa.shared::cluster.u32 ra, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [ra];\n"
      "}\n" ::"r"(a), "r"(cta)
      : "memory");
}
__device__ __forceinline__ void mbar_expect(uint32_t a, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(a), "r"(bytes) : "memory");
}
__device__ __forceinline__ void cluster_sync_all() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  asm volatile("barrier.cluster.wait;" ::: "memory");
}
__device__ __forceinline__ void consumer_sync() { asm volatile("bar.sync 1, 256;" ::: "memory"); }
__device__ __forceinline__ void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }

// Executed by one thread of each block. The counter only ever grows.
__device__ __forceinline__ void grid_arrive_wait(unsigned* counter) {
  __threadfence();
  const unsigned old = atomicAdd(counter, 1u);
  const unsigned target = (old & ~(unsigned)(kCtas - 1)) + (unsigned)kCtas;
  unsigned v;
  do {
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(v) : "l"(counter) : "memory");
  } while ((int)(v - target) < 0);
}

__device__ __forceinline__ uint64_t make_desc(uint32_t lo) {
  return ((uint64_t)0x40000040u << 32) | (uint64_t)lo;
}

#define ACC8(i)                                                                              \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
      "+f"(d[i + 6]), "+f"(d[i + 7])

__device__ __forceinline__ void wgmma256(float (&d)[128], uint32_t a, uint32_t b) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, "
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
      : "l"(make_desc(a)), "l"(make_desc(b)), "r"(1));
}

__device__ __forceinline__ void fence_acc(float (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

// Power-of-two scale of a row that 256 threads hold in registers.
__device__ __forceinline__ void row_scale(const float4 (&v)[16], float* red, int t, float& scale,
                                          float& inv) {
  float m = 0.f;
#pragma unroll
  for (int j = 0; j < 16; ++j)
    m = fmaxf(m, fmaxf(fmaxf(fabsf(v[j].x), fabsf(v[j].y)), fmaxf(fabsf(v[j].z), fabsf(v[j].w))));
  const unsigned mw = __reduce_max_sync(0xffffffffu, __float_as_uint(m));
  if ((t & 31) == 0) red[t >> 5] = __uint_as_float(mw);
  consumer_sync();
#pragma unroll
  for (int j = 0; j < 8; ++j) m = fmaxf(m, red[j]);
  int e = (int)(__float_as_uint(m) >> 23);
  e = min(max(e, 15), 254);
  scale = __uint_as_float((unsigned)(268 - e) << 23);
  inv = __uint_as_float((unsigned)(e - 14) << 23);
}

__device__ __forceinline__ uint32_t half2_bits(const __half2 h) {
  return *reinterpret_cast<const uint32_t*>(&h);
}

__device__ __forceinline__ void split4(const float4 v, float s, uint2& head, uint2& rest) {
  const float a = v.x * s, b = v.y * s, c = v.z * s, e = v.w * s;
  const __half2 h0 = __floats2half2_rn(a, b);
  const __half2 h1 = __floats2half2_rn(c, e);
  const float2 f0 = __half22float2(h0);
  const float2 f1 = __half22float2(h1);
  head.x = half2_bits(h0);
  head.y = half2_bits(h1);
  rest.x = half2_bits(__floats2half2_rn(a - f0.x, b - f0.y));
  rest.y = half2_bits(__floats2half2_rn(c - f1.x, e - f1.y));
}

// One block per weight row. Writes swizzled tiles in the order of use.
__global__ void __launch_bounds__(256)
pack_weights(const float* __restrict__ w, unsigned char* __restrict__ dst, float* __restrict__ winv,
             int tiles, int nk) {
  __shared__ float red[8];
  const int n = blockIdx.x, t = threadIdx.x;
  const float4* src = reinterpret_cast<const float4*>(w + (size_t)n * kK);
  float4 v[16];
#pragma unroll
  for (int j = 0; j < 16; ++j) v[j] = src[j * 256 + t];
  float scale, inv;
  row_scale(v, red, t, scale, inv);
  if (t == 0) winv[n] = inv;
  const int tile = n >> 8, c = n & 255;
  // Rows are permuted so that each thread's accumulators hold 4 adjacent columns.
  const int p = (c & ~15) + (((c >> 1) & 1) << 3) + (((c >> 2) & 3) << 1) + (c & 1);
  const int inner = ((((t & 7) >> 1) ^ (p & 7)) << 4) + ((t & 1) << 3);
#pragma unroll
  for (int j = 0; j < 16; ++j) {
    const int kb = j * 32 + (t >> 3);
    const int split = kb / nk, k = kb - split * nk;
    unsigned char* q = dst + (size_t)k * kWStep + (size_t)(split * tiles + tile) * kWBytes + p * 128;
    uint2 head, rest;
    split4(v[j], scale, head, rest);
    *reinterpret_cast<uint2*>(q + inner) = head;
    *reinterpret_cast<uint2*>(q + (inner ^ 64)) = rest;
  }
}

__device__ __forceinline__ void release_stage(uint32_t sb, int ws, int xs, int lane) {
  if (lane == 0) mbar_arrive(sb + kOffEmptyW + ws * 8);
  if (lane < 2) mbar_arrive_cluster(sb + kOffEmptyX + xs * 8, (uint32_t)lane);
}

__device__ __forceinline__ void red_add4(float* p, const float4 v) {
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(p), "f"(v.x), "f"(v.y), "f"(v.z),
               "f"(v.w)
               : "memory");
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
mlp_kernel(const float* x, const unsigned char* wp, const float* winv, const float* b0,
           const float* b1, const float* b2, unsigned char* xp, float* xinv, float* part, float* out,
           unsigned* counter) {
  extern __shared__ __align__(1024) unsigned char smem[];
  const uint32_t sb = (uint32_t)__cvta_generic_to_shared(smem);
  const int t = threadIdx.x;
  const int lane = t & 31;
  const int warp = __shfl_sync(0xffffffffu, t >> 5, 0);
  const int b = blockIdx.x;

  if (t == 0) {
    for (int s = 0; s < kWStages; ++s) {
      mbar_init(sb + kOffFullW + s * 8, 1);
      mbar_init(sb + kOffEmptyW + s * 8, 8);
    }
    for (int s = 0; s < kXStages; ++s) {
      mbar_init(sb + kOffFullX + s * 8, 1);
      mbar_init(sb + kOffEmptyX + s * 8, 16);
    }
    mbar_init(sb + kOffReady, 1);
    mbar_init(sb + kOffGo, 1);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    proxy_fence();
  }
  __syncwarp();
  cluster_sync_all();

  if (warp >= 8) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == 8 && lane == 0) {
      // Weight stream: runs ahead across the layer boundaries.
      uint64_t policy;
      asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
      const unsigned char* src = wp + (size_t)b * kWBytes;
      int s = 0;
      uint32_t ph = 1;
      if (kDelayStart) mbar_wait(sb + kOffGo, 0);
#pragma unroll 1
      for (int g = 0; g < 640; ++g) {
        if (kPrefetch > 0 && (g & 255) == kWStages) {
#pragma unroll 1
          for (int j = 0; j < kPrefetch; ++j) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(src + (size_t)j * kWStep),
                         "r"(kWBytes)
                         : "memory");
          }
        }
        mbar_wait(sb + kOffEmptyW + s * 8, ph);
        const uint32_t full = sb + kOffFullW + s * 8;
        const uint32_t dst = sb + s * kWBytes;
        mbar_expect(full, kWBytes);
        if (kEvictFirst) {
          asm volatile(
              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
              "[%0], [%1], %2, [%3], %4;" ::"r"(dst),
              "l"(src), "r"(kWBytes), "r"(full), "l"(policy)
              : "memory");
        } else {
          asm volatile(
              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
              "[%0], [%1], %2, [%3];" ::"r"(dst),
              "l"(src), "r"(kWBytes), "r"(full)
              : "memory");
        }
        src += kWStep;
        if (++s == kWStages) {
          s = 0;
          ph ^= 1;
        }
      }
    } else if (warp == 9 && lane == 0) {
      // Activation stream: each block of the pair multicasts half of every tile.
      const int half_off = (b & 1) * (kXBytes / 2);
      const uint16_t mask = 3;
      int s = 0;
      uint32_t ph = 1;
#pragma unroll 1
      for (int layer = 0; layer < 3; ++layer) {
        const int nk = layer == 2 ? 128 : 256;
        const int split = layer == 2 ? (b >> 5) : (b >> 6);
        const unsigned char* src = xp + (size_t)(split * nk) * kXBytes + half_off;
        mbar_wait(sb + kOffReady, (uint32_t)(layer & 1));
        proxy_fence();
#pragma unroll 1
        for (int k = 0; k < nk; ++k) {
          mbar_wait(sb + kOffEmptyX + s * 8, ph);
          const uint32_t full = sb + kOffFullX + s * 8;
          const uint32_t dst = sb + kOffX + s * kXBytes + half_off;
          mbar_expect(full, kXBytes);
          asm volatile(
              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
              "[%0], [%1], %2, [%3], %4;" ::"r"(dst),
              "l"(src), "r"(kXBytes / 2), "r"(full), "h"(mask)
              : "memory");
          src += kXBytes;
          if (++s == kXStages) {
            s = 0;
            ph ^= 1;
          }
        }
      }
    }
    __syncwarp();
    cluster_sync_all();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int wg = warp >> 2;
    float* s_scale = reinterpret_cast<float*>(smem + kOffScale);
    float* s_bias = reinterpret_cast<float*>(smem + kOffBias);
    float* s_red = reinterpret_cast<float*>(smem + kOffRed);
    const uint32_t descW = ((sb & 0x3FFFFu) >> 4) | 0x10000u;
    const uint32_t descX = descW + ((kOffX + wg * 8192) >> 4);
    int ws = 0, xs = 0;
    uint32_t wph = 0, xph = 0;

#pragma unroll 1
    for (int layer = 0; layer < 3; ++layer) {
      const int tile = layer == 2 ? (b & 31) : (b & 63);
      const int split = layer == 2 ? (b >> 5) : (b >> 6);

      // Block b finishes, scales and splits row b of this layer's input.
      {
        const float* bias = layer == 0 ? b0 : (layer == 1 ? b1 : b2);
        const float my_scale = __ldg(winv + layer * kK + tile * 256 + t);
        const float my_bias = split == 0 ? __ldg(bias + tile * 256 + t) : 0.f;
        float4 v[16];
        if (layer == 0) {
          const float4* src = reinterpret_cast<const float4*>(x + (size_t)b * kK) + t;
#pragma unroll
          for (int j = 0; j < 16; ++j) v[j] = __ldcs(src + j * 256);
        } else {
          const float4* src = reinterpret_cast<const float4*>(part + (size_t)b * kK) + t;
          float4 u[16];
#pragma unroll
          for (int j = 0; j < 16; ++j) {
            v[j] = __ldcg(src + j * 256);
            u[j] = __ldcg(src + j * 256 + 128 * (kK / 4));
          }
#pragma unroll
          for (int j = 0; j < 16; ++j) {
            v[j].x = fmaxf(v[j].x + u[j].x, 0.f);
            v[j].y = fmaxf(v[j].y + u[j].y, 0.f);
            v[j].z = fmaxf(v[j].z + u[j].z, 0.f);
            v[j].w = fmaxf(v[j].w + u[j].w, 0.f);
          }
        }
        float scale, inv;
        row_scale(v, s_red, t, scale, inv);
        if (t == 0) {
          if (layer == 0) mbar_arrive(sb + kOffGo);
          xinv[b] = inv;
        }
        const int inner = ((((t & 7) >> 1) ^ (b & 7)) << 4) + ((t & 1) << 3);
        unsigned char* q = xp + (t >> 3) * kXBytes + b * 128;
        unsigned char* qh = q + inner;
        unsigned char* qr = q + (inner ^ 64);
#pragma unroll
        for (int j = 0; j < 16; ++j) {
          uint2 head, rest;
          split4(v[j], scale, head, rest);
          *reinterpret_cast<uint2*>(qh + j * 32 * kXBytes) = head;
          *reinterpret_cast<uint2*>(qr + j * 32 * kXBytes) = rest;
        }
        if (layer == 2) {
          float4* o = reinterpret_cast<float4*>(out + (size_t)b * kOut) + t;
#pragma unroll
          for (int j = 0; j < 8; ++j) o[j * 256] = make_float4(0.f, 0.f, 0.f, 0.f);
        }
        s_scale[t] = my_scale;
        s_bias[t] = my_bias;
        proxy_fence();
        consumer_sync();
        if (t == 0) {
          grid_arrive_wait(counter);
          mbar_arrive(sb + kOffReady);
        }
        __syncwarp();
        consumer_sync();
      }

      // The running sum is top + d.
      float d[128];
      uint32_t top[64];
#pragma unroll
      for (int i = 0; i < 128; ++i) d[i] = 0.f;
#pragma unroll
      for (int i = 0; i < 64; ++i) top[i] = 0u;

      int left = layer == 2 ? 128 : 256;
      int len = wg ? kPromote / 2 : kPromote;  // the two warpgroups promote at different times
#pragma unroll 1
      while (left > 0) {
        const int n = min(len, left);
        left -= n;
        len = kPromote;
        fence_acc(d);
#pragma unroll 1
        for (int i = 0; i < n; ++i) {
          mbar_wait(sb + kOffFullX + xs * 8, xph);
          mbar_wait(sb + kOffFullW + ws * 8, wph);
          const uint32_t da = descX + xs * (kXBytes >> 4);
          const uint32_t db = descW + ws * (kWBytes >> 4);
          asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
          wgmma256(d, da + 4, db);
          wgmma256(d, da, db + 4);
          wgmma256(d, da + 6, db + 2);
          wgmma256(d, da + 2, db + 6);
          wgmma256(d, da, db);
          wgmma256(d, da + 2, db + 2);
          asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
          if (kLag) {
            asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
            if (i > 0)
              release_stage(sb, ws == 0 ? kWStages - 1 : ws - 1, xs == 0 ? kXStages - 1 : xs - 1, lane);
          } else {
            asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
            release_stage(sb, ws, xs, lane);
          }
          if (++ws == kWStages) {
            ws = 0;
            wph ^= 1;
          }
          if (++xs == kXStages) {
            xs = 0;
            xph ^= 1;
          }
        }
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        fence_acc(d);
        if (kLag)
          release_stage(sb, ws == 0 ? kWStages - 1 : ws - 1, xs == 0 ? kXStages - 1 : xs - 1, lane);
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

      // Epilogue: undo the scales, add the bias and hand over the partial sums.
      const int row = warp * 16 + (lane >> 2);
      const int c4 = (lane & 3) * 4;
      const float x0 = __ldcg(xinv + row);
      const float x1 = __ldcg(xinv + row + 8);
      float* dst = layer == 2 ? out + (size_t)row * kOut + tile * 256 + c4
                              : part + (size_t)(split * 128 + row) * kK + tile * 256 + c4;
#pragma unroll
      for (int g = 0; g < 16; ++g) {
        const float4 sc = *reinterpret_cast<const float4*>(s_scale + g * 16 + c4);
        const float4 bi = *reinterpret_cast<const float4*>(s_bias + g * 16 + c4);
        float r[8];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          r[2 * i] = d[8 * g + 2 * i] + __uint_as_float(top[4 * g + i] << 16);
          r[2 * i + 1] = d[8 * g + 2 * i + 1] + __uint_as_float(top[4 * g + i] & 0xffff0000u);
        }
        const float4 lo = make_float4(fmaf(r[0] * x0, sc.x, bi.x), fmaf(r[1] * x0, sc.y, bi.y),
                                      fmaf(r[4] * x0, sc.z, bi.z), fmaf(r[5] * x0, sc.w, bi.w));
        const float4 hi = make_float4(fmaf(r[2] * x1, sc.x, bi.x), fmaf(r[3] * x1, sc.y, bi.y),
                                      fmaf(r[6] * x1, sc.z, bi.z), fmaf(r[7] * x1, sc.w, bi.w));
        if (layer == 2) {
          red_add4(dst + g * 16, lo);
          red_add4(dst + g * 16 + 8 * kOut, hi);
        } else {
          *reinterpret_cast<float4*>(dst + g * 16) = lo;
          *reinterpret_cast<float4*>(dst + g * 16 + 8 * kK) = hi;
        }
      }
      if (layer < 2) {
        consumer_sync();
        if (t == 0) grid_arrive_wait(counter);
        __syncwarp();
        consumer_sync();
      }
    }
    __syncwarp();
    cluster_sync_all();
  }
}

static unsigned char* g_wp = nullptr;
static unsigned char* g_xp = nullptr;
static float* g_winv = nullptr;
static float* g_xinv = nullptr;
static float* g_part = nullptr;
static unsigned* g_counter = nullptr;

extern "C" void prepare(const float* x, const float* network_0_weight, const float* network_0_bias,
                        const float* network_2_weight, const float* network_2_bias,
                        const float* network_4_weight, const float* network_4_bias, float* out,
                        cudaStream_t stream) {
  if (!g_wp) {
    cudaMalloc((void**)&g_wp, 640 * kWStep);
    cudaMalloc((void**)&g_xp, (size_t)512 * kXBytes);
    cudaMalloc((void**)&g_part, (size_t)2 * 128 * kK * sizeof(float));
    cudaMalloc((void**)&g_winv, (size_t)3 * kK * sizeof(float));
    cudaMalloc((void**)&g_xinv, 128 * sizeof(float));
    cudaMalloc((void**)&g_counter, 256);
  }
  cudaFuncSetAttribute(mlp_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmem);
  cudaMemsetAsync(g_counter, 0, 256, stream);
  pack_weights<<<kK, 256, 0, stream>>>(network_0_weight, g_wp, g_winv, 64, 256);
  pack_weights<<<kK, 256, 0, stream>>>(network_2_weight, g_wp + 256 * kWStep, g_winv + kK, 64, 256);
  pack_weights<<<kOut, 256, 0, stream>>>(network_4_weight, g_wp + 512 * kWStep, g_winv + 2 * kK, 32, 128);
}

extern "C" void run(const float* x, const float* network_0_weight, const float* network_0_bias,
                    const float* network_2_weight, const float* network_2_bias,
                    const float* network_4_weight, const float* network_4_bias, float* out,
                    cudaStream_t stream) {
  if (!g_wp)
    prepare(x, network_0_weight, network_0_bias, network_2_weight, network_2_bias, network_4_weight,
            network_4_bias, out, stream);
  mlp_kernel<<<kCtas, 384, kSmem, stream>>>(x, g_wp, g_winv, network_0_bias, network_2_bias,
                                            network_4_bias, g_xp, g_xinv, g_part, out, g_counter);
}
