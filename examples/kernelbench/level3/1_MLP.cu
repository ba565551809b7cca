#include <cuda_runtime.h>
#include <stdint.h>

constexpr int kCluster = 4;     // knob: 2 4
constexpr int kWStages = 4;     // knob: 4 5 6
constexpr int kPrefetch = 4;    // knob: 0 2 4 6
constexpr int kEvictFirst = 0;  // knob: 0 1
constexpr int kInFlight = 0;    // knob: 0 1

constexpr int kXStages = 9 - kWStages;
constexpr int kDim = 16384;
constexpr int kOut = 8192;
constexpr int kCtas = 128;
constexpr int kTile = 24576;  // 128 rows x 64 k x 3 limbs
constexpr int kSteps = 640;   // 256 + 256 + 128 (the last layer splits K in two)
constexpr int kSmem = 9 * kTile + 1024 + 2048;
constexpr float kQMax = 8323072.f;  // 127 * 65536

#define DEV __device__ __forceinline__

DEV int thread_id() {
  int t;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(t));
  return t;
}
DEV void mbar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}
DEV void mbar_wait(uint32_t bar, uint32_t parity) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "WAIT_LOOP:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
      "@p bra WAIT_DONE;\n"
      "bra WAIT_LOOP;\n"
      "WAIT_DONE:\n"
      "}\n" ::"r"(bar), "r"(parity)
      : "memory");
}
DEV void mbar_expect(uint32_t bar, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}
// Lane 0 arrives on a barrier of this block.
DEV void arrive_local(uint32_t bar, uint32_t lane) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.eq.u32 p, %1, 0;\n"
      "@p mbarrier.arrive.shared::cta.b64 _, [%0];\n"
      "}\n" ::"r"(bar), "r"(lane)
      : "memory");
}
// Lane r < limit arrives on the barrier of block r of the cluster.
DEV void arrive_cluster(uint32_t bar, uint32_t lane, uint32_t limit) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      ".reg .b32 ra;\n"
      "setp.lt.u32 p, %1, %2;\n"
      "@p mapa.shared::cluster.u32 ra, %0, %1;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [ra];\n"
      "}\n" ::"r"(bar), "r"(lane), "r"(limit)
      : "memory");
}
DEV void sync_consumers() { asm volatile("bar.sync 1, 256;" ::: "memory"); }
DEV void sync_with_loader() { asm volatile("bar.sync 2, 288;" ::: "memory"); }
DEV void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
DEV void wg_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEV void wg_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int N>
DEV void wg_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(N) : "memory");
}
DEV uint4 lds128(uint32_t a) {
  uint4 v;
  asm volatile("ld.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "r"(a)
               : "memory");
  return v;
}
DEV void pin(int (&d)[64]) {
#pragma unroll
  for (int i = 0; i < 64; ++i) asm volatile("" : "+r"(d[i])::"memory");
}

#define ACC8(i)                                                                      \
  "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]),        \
      "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])

// B is K-major with the 64-byte swizzle: 512 bytes between groups of 8 rows.
DEV void mma(int (&d)[64], const uint4& a, uint32_t desc_lo) {
  const uint64_t desc = 0x8000002000000000ull | (uint64_t)desc_lo;
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %69, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
      "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
      "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "
      "{%64,%65,%66,%67}, %68, p;\n"
      "}\n"
      : ACC8(0), ACC8(8), ACC8(16), ACC8(24), ACC8(32), ACC8(40), ACC8(48), ACC8(56)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(desc), "r"(1));
}

// The six significant limb products of one k32 step. Limb 2 is the most significant.
DEV void products(int (&hi)[64], int (&mid)[64], int (&lo)[64], const uint4& w0, const uint4& w1,
                  const uint4& w2, uint32_t desc) {
  wg_fence();
  mma(lo, w0, desc + 1024);
  mma(mid, w1, desc + 1024);
  mma(hi, w2, desc + 1024);
  mma(lo, w1, desc + 512);
  mma(mid, w2, desc + 512);
  mma(lo, w2, desc);
  wg_commit();
}

// 256 threads load one row; returns the warp's largest magnitude.
DEV float load_row(const float* row, int tid, float4 (&v)[16]) {
  const float4* p = reinterpret_cast<const float4*>(row) + tid;
#pragma unroll
  for (int i = 0; i < 16; ++i)
    asm volatile("ld.global.cg.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v[i].x), "=f"(v[i].y), "=f"(v[i].z), "=f"(v[i].w)
                 : "l"(p + i * 256)
                 : "memory");
  float m = 1e-30f;
#pragma unroll
  for (int i = 0; i < 16; ++i)
    m = fmaxf(m, fmaxf(fmaxf(fabsf(v[i].x), fabsf(v[i].y)), fmaxf(fabsf(v[i].z), fabsf(v[i].w))));
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  return m;
}

// Four values to three words of signed base-256 digits.
DEV void split4(const float4& v, float inv, uint32_t& l0, uint32_t& l1, uint32_t& l2) {
  const uint32_t u0 = (uint32_t)(__float2int_rn(v.x * inv) + 0x808080);
  const uint32_t u1 = (uint32_t)(__float2int_rn(v.y * inv) + 0x808080);
  const uint32_t u2 = (uint32_t)(__float2int_rn(v.z * inv) + 0x808080);
  const uint32_t u3 = (uint32_t)(__float2int_rn(v.w * inv) + 0x808080);
  const uint32_t p01 = __byte_perm(u0, u1, 0x5140), p23 = __byte_perm(u2, u3, 0x5140);
  const uint32_t h01 = __byte_perm(u0, u1, 0x0062), h23 = __byte_perm(u2, u3, 0x0062);
  l0 = __byte_perm(p01, p23, 0x5410) ^ 0x80808080u;
  l1 = __byte_perm(p01, p23, 0x7632) ^ 0x80808080u;
  l2 = __byte_perm(h01, h23, 0x5410) ^ 0x80808080u;
}

// One block per weight row. Layout: [step][cta][k32 half][limb][thread][16 bytes].
// K is permuted in the same way as for the activations.
__global__ void __launch_bounds__(256) pack_weights(const float* w, uint8_t* wp, float* scale,
                                                    int layer) {
  __shared__ float red[8];
  const int tid = threadIdx.x, n = blockIdx.x;
  float4 v[16];
  float m = load_row(w + (size_t)n * kDim, tid, v);
  if ((tid & 31) == 0) red[tid >> 5] = m;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 8; ++i) m = fmaxf(m, red[i]);
  const float inv = kQMax / m;
  if (tid == 0) scale[layer * kDim + n] = 65536.f / inv;
  const int r = n & 127;
  const int warp = r >> 4, g = (r & 15) >> 1, upper = r & 1;
  const int kk = (tid >> 1) & 1, reg = (tid & 1) * 2 + upper;
#pragma unroll
  for (int grp = 0; grp < 4; ++grp) {
    const int kt = grp * 64 + (tid >> 2);
    int step = layer * 256 + kt, cta = n >> 7;
    if (layer == 2) {
      step = 512 + (kt & 127);
      cta += (kt >> 7) * 64;
    }
    uint8_t* tile = wp + ((size_t)step * kCtas + cta) * kTile + kk * 12288;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      uint32_t l0, l1, l2;
      split4(v[grp * 4 + j], inv, l0, l1, l2);
      uint32_t* d = reinterpret_cast<uint32_t*>(tile + (warp * 32 + g * 4 + j) * 16 + reg * 4);
      d[0] = l0;
      d[1024] = l1;
      d[2048] = l2;
    }
  }
}

// Called by one thread per block. The top bit flips once all blocks have arrived.
DEV void grid_arrive_and_wait(unsigned* counter) {
  const unsigned add = blockIdx.x == 0 ? 0x80000000u - (unsigned)(kCtas - 1) : 1u;
  __threadfence();
  const unsigned old = atomicAdd(counter, add);
  unsigned cur;
  do {
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(cur) : "l"(counter) : "memory");
  } while (((old ^ cur) & 0x80000000u) == 0);
}

DEV float combine(int hi, int mid, int lo) {
  return fmaf((float)hi, 65536.f, fmaf((float)mid, 256.f, (float)lo));
}

template <int CL>
__global__ void __launch_bounds__(384, 1)
    mlp_kernel(const float* x, const uint8_t* wp, const float* wscale, const float* b0,
               const float* b1, const float* b2, uint8_t* xq, float* xscale, float* h, float* out,
               unsigned* counter) {
  extern __shared__ __align__(16) uint8_t smem_raw[];
  const uint32_t raw = (uint32_t)__cvta_generic_to_shared(smem_raw);
  const uint32_t base = (raw + 1023u) & ~1023u;
  const uint32_t sX = base;
  const uint32_t sW = base + kXStages * kTile;
  const uint32_t fullW = base + 9 * kTile;
  const uint32_t emptyW = fullW + 64, fullX = fullW + 128, emptyX = fullW + 192;
  float* const sf = reinterpret_cast<float*>(smem_raw + (base - raw) + 9 * kTile + 256);
  // sf: [0,128) activation scales, [128,256) weight scales, [256,384) bias, [384,392) maxima
  const int cta = blockIdx.x;
  const int warp_id = __shfl_sync(0xffffffffu, (int)(threadIdx.x >> 5), 0);

  if (threadIdx.x == 0) {
    for (int i = 0; i < kWStages; ++i) {
      mbar_init(fullW + 8 * i, 1);
      mbar_init(emptyW + 8 * i, 8);
    }
    for (int i = 0; i < kXStages; ++i) {
      mbar_init(fullX + 8 * i, 1);
      mbar_init(emptyX + 8 * i, 8 * CL);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    proxy_fence();
  }
  __syncthreads();
  asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");

  if (warp_id >= 8) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (warp_id == 8) {
      // Weight stream: runs ahead across layer boundaries.
      if ((threadIdx.x & 31) == 0) {
        uint64_t policy;
        asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
        const uint8_t* src = wp + (size_t)cta * kTile;
        uint32_t s = 0, ph = 1;
#pragma unroll 1
        for (int i = 0; i < kSteps; ++i) {
          mbar_wait(emptyW + 8 * s, ph);
          mbar_expect(fullW + 8 * s, kTile);
          if (kEvictFirst) {
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
                "[%0], [%1], %2, [%3], %4;" ::"r"(sW + s * kTile),
                "l"(src), "r"(kTile), "r"(fullW + 8 * s), "l"(policy)
                : "memory");
          } else {
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                "[%0], [%1], %2, [%3];" ::"r"(sW + s * kTile),
                "l"(src), "r"(kTile), "r"(fullW + 8 * s)
                : "memory");
          }
          if (kPrefetch > 0 && i >= kWStages && i + kPrefetch < kSteps) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(
                             src + (size_t)kPrefetch * kCtas * kTile),
                         "r"(kTile)
                         : "memory");
          }
          src += (size_t)kCtas * kTile;
          if (++s == kWStages) {
            s = 0;
            ph ^= 1;
          }
        }
      }
    } else if (warp_id == 9) {
      // Activation stream: each block multicasts its slice of every tile.
      constexpr int kSlice = kTile / CL;
      const uint32_t offset = (uint32_t)(cta % CL) * kSlice;
      const bool leader = (threadIdx.x & 31) == 0;
      uint32_t s = 0, ph = 1;
#pragma unroll 1
      for (int layer = 0; layer < 3; ++layer) {
        __syncwarp();
        sync_with_loader();
        if (leader) {
          proxy_fence();
          const int steps = layer == 2 ? 128 : 256;
          const int first = layer == 2 ? (cta >> 6) * 128 : 0;
          const uint8_t* src = xq + (size_t)first * kTile + offset;
#pragma unroll 1
          for (int i = 0; i < steps; ++i) {
            mbar_wait(emptyX + 8 * s, ph);
            mbar_expect(fullX + 8 * s, kTile);
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
                "[%0], [%1], %2, [%3], %4;" ::"r"(sX + s * kTile + offset),
                "l"(src), "r"(kSlice), "r"(fullX + 8 * s), "h"((uint16_t)((1 << CL) - 1))
                : "memory");
            src += kTile;
            if (++s == kXStages) {
              s = 0;
              ph ^= 1;
            }
          }
        }
      }
      // Keep the block alive until every remote arrival has landed.
      if (leader) {
#pragma unroll 1
        for (int i = 0; i < kXStages; ++i) {
          mbar_wait(emptyX + 8 * s, ph);
          if (++s == kXStages) {
            s = 0;
            ph ^= 1;
          }
        }
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    uint32_t ws = 0, wph = 0, xs = 0, xph = 0;
#pragma unroll 1
    for (int layer = 0; layer < 3; ++layer) {
      // Split batch row `cta` of this layer's input into limbs.
      {
        const int tid = thread_id();
        float4 v[16];
        float m = load_row((layer == 0 ? x : (const float*)h) + (size_t)cta * kDim, tid, v);
        if ((tid & 31) == 0) sf[384 + (tid >> 5)] = m;
        if (layer == 2) {
          float4* o = reinterpret_cast<float4*>(out + (size_t)cta * kOut) + tid;
#pragma unroll
          for (int i = 0; i < 8; ++i) o[i * 256] = make_float4(0.f, 0.f, 0.f, 0.f);
        }
        sync_consumers();
#pragma unroll
        for (int i = 0; i < 8; ++i) m = fmaxf(m, sf[384 + i]);
        const float inv = __fdividef(kQMax, m);
        if (tid == 0) xscale[cta] = m * (1.f / kQMax);
        uint8_t* dst =
            xq + (size_t)(tid >> 2) * kTile + cta * 64 + (((tid & 3) ^ ((cta >> 1) & 3)) << 4);
#pragma unroll
        for (int grp = 0; grp < 4; ++grp) {
          uint4 l0, l1, l2;
          split4(v[grp * 4 + 0], inv, l0.x, l1.x, l2.x);
          split4(v[grp * 4 + 1], inv, l0.y, l1.y, l2.y);
          split4(v[grp * 4 + 2], inv, l0.z, l1.z, l2.z);
          split4(v[grp * 4 + 3], inv, l0.w, l1.w, l2.w);
          uint4* d = reinterpret_cast<uint4*>(dst + (size_t)grp * 64 * kTile);
          d[0] = l0;
          d[512] = l1;
          d[1024] = l2;
        }
        proxy_fence();
        sync_consumers();
        if (tid == 0) {
          grid_arrive_and_wait(counter);
        } else if (tid >= 128) {
          const int n = (layer == 2 ? (cta & 63) : cta) * 128 + tid - 128;
          const float* bias = layer == 0 ? b0 : (layer == 1 ? b1 : b2);
          const float sc = wscale[layer * kDim + n];
          const float bv = bias[n];
          sf[tid] = sc;
          sf[tid + 128] = (layer == 2 && cta >= 64) ? 0.f : bv;
        }
        __syncwarp();
        sync_with_loader();
        if (tid < 128) {
          float sc;
          asm volatile("ld.global.cg.f32 %0, [%1];" : "=f"(sc) : "l"(xscale + tid) : "memory");
          sf[tid] = sc;
        }
        sync_consumers();
      }

      int hi[64], mid[64], lo[64];
#pragma unroll
      for (int i = 0; i < 64; ++i) {
        hi[i] = 0;
        mid[i] = 0;
        lo[i] = 0;
      }
      pin(hi);
      pin(mid);
      pin(lo);

      {
        const int tid = thread_id();
        const uint32_t lane = tid & 31;
        const uint32_t mine = sW + tid * 16;
        const uint32_t desc0 = ((sX & 0x3FFFFu) >> 4) | (1u << 16);
        const int steps = layer == 2 ? 128 : 256;
#pragma unroll 1
        for (int i = 0; i < steps; ++i) {
          const uint32_t wa = mine + ws * kTile;
          const uint32_t desc = desc0 + xs * (kTile >> 4);
          mbar_wait(fullW + 8 * ws, wph);
          const uint4 p0 = lds128(wa), p1 = lds128(wa + 4096), p2 = lds128(wa + 8192);
          mbar_wait(fullX + 8 * xs, xph);
          products(hi, mid, lo, p0, p1, p2, desc);
          wg_wait<kInFlight>();
          const uint4 q0 = lds128(wa + 12288), q1 = lds128(wa + 16384), q2 = lds128(wa + 20480);
          if (kInFlight) {
            const uint32_t prev = xs == 0 ? kXStages - 1 : xs - 1;
            arrive_cluster(emptyX + 8 * prev, lane, i > 0 ? CL : 0);
          }
          products(hi, mid, lo, q0, q1, q2, desc + 2);
          arrive_local(emptyW + 8 * ws, lane);
          wg_wait<kInFlight>();
          if (!kInFlight) arrive_cluster(emptyX + 8 * xs, lane, CL);
          if (++ws == kWStages) {
            ws = 0;
            wph ^= 1;
          }
          if (++xs == kXStages) {
            xs = 0;
            xph ^= 1;
          }
        }
        wg_wait<0>();
        pin(hi);
        pin(mid);
        pin(lo);
        if (kInFlight) {
          const uint32_t prev = xs == 0 ? kXStages - 1 : xs - 1;
          arrive_cluster(emptyX + 8 * prev, lane, CL);
        }
      }

      // Fragment rows g and g + 8 are the neighbouring features 2g and 2g + 1.
      {
        const int tid = thread_id();
        const int t = tid & 3;
        const int f = (tid >> 2) * 2;
        const float sw0 = sf[128 + f], sw1 = sf[129 + f];
        const float bias0 = sf[256 + f], bias1 = sf[257 + f];
        if (layer < 2) {
          float* dst = h + (size_t)(2 * t) * kDim + cta * 128 + f;
#pragma unroll
          for (int j = 0; j < 16; ++j) {
#pragma unroll
            for (int e = 0; e < 2; ++e) {
              const float sx = sf[8 * j + 2 * t + e];
              const int a = 4 * j + e, b = a + 2;
              float2 r;
              r.x = fmaxf(fmaf(combine(hi[a], mid[a], lo[a]) * sw0, sx, bias0), 0.f);
              r.y = fmaxf(fmaf(combine(hi[b], mid[b], lo[b]) * sw1, sx, bias1), 0.f);
              *reinterpret_cast<float2*>(dst + (8 * j + e) * kDim) = r;
            }
          }
          sync_consumers();
          if (tid == 0) grid_arrive_and_wait(counter);
          __syncwarp();
          sync_consumers();
        } else {
          float* dst = out + (size_t)(2 * t) * kOut + (cta & 63) * 128 + f;
#pragma unroll
          for (int j = 0; j < 16; ++j) {
#pragma unroll
            for (int e = 0; e < 2; ++e) {
              const float sx = sf[8 * j + 2 * t + e];
              const int a = 4 * j + e, b = a + 2;
              float2 r;
              r.x = fmaf(combine(hi[a], mid[a], lo[a]) * sw0, sx, bias0);
              r.y = fmaf(combine(hi[b], mid[b], lo[b]) * sw1, sx, bias1);
              asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(dst + (8 * j + e) * kOut),
                           "f"(r.x), "f"(r.y)
                           : "memory");
            }
          }
        }
      }
    }
  }
}

static uint8_t* g_wp = nullptr;
static uint8_t* g_xq = nullptr;
static float* g_wscale = nullptr;
static float* g_xscale = nullptr;
static float* g_h = nullptr;
static unsigned* g_counter = nullptr;
static int g_cluster = 2;

static void make_config(cudaLaunchConfig_t& cfg, cudaLaunchAttribute& attr, int cluster,
                        cudaStream_t stream) {
  attr.id = cudaLaunchAttributeClusterDimension;
  attr.val.clusterDim.x = cluster;
  attr.val.clusterDim.y = 1;
  attr.val.clusterDim.z = 1;
  cfg.gridDim = dim3(kCtas);
  cfg.blockDim = dim3(384);
  cfg.dynamicSmemBytes = kSmem;
  cfg.stream = stream;
  cfg.attrs = &attr;
  cfg.numAttrs = 1;
}

extern "C" void prepare(const float* x, const float* network_0_weight, const float* network_0_bias,
                        const float* network_2_weight, const float* network_2_bias,
                        const float* network_4_weight, const float* network_4_bias, float* out,
                        cudaStream_t stream) {
  if (!g_wp) {
    cudaMalloc((void**)&g_wp, (size_t)kSteps * kCtas * kTile);
    cudaMalloc((void**)&g_xq, (size_t)256 * kTile);
    cudaMalloc((void**)&g_wscale, (size_t)3 * kDim * sizeof(float));
    cudaMalloc((void**)&g_xscale, 128 * sizeof(float));
    cudaMalloc((void**)&g_h, (size_t)128 * kDim * sizeof(float));
    cudaMalloc((void**)&g_counter, 256);
    cudaFuncSetAttribute(mlp_kernel<2>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmem);
    g_cluster = 2;
    if (kCluster != 2) {
      // Larger clusters are used only if the whole grid is resident at once.
      cudaFuncSetAttribute(mlp_kernel<kCluster>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmem);
      cudaLaunchConfig_t cfg = {};
      cudaLaunchAttribute attr = {};
      make_config(cfg, attr, kCluster, stream);
      int clusters = 0;
      if (cudaOccupancyMaxActiveClusters(&clusters, mlp_kernel<kCluster>, &cfg) != cudaSuccess) {
        clusters = 0;
        cudaGetLastError();
      }
      if (clusters * kCluster >= kCtas) g_cluster = kCluster;
    }
  }
  cudaMemsetAsync(g_counter, 0, 256, stream);
  pack_weights<<<kDim, 256, 0, stream>>>(network_0_weight, g_wp, g_wscale, 0);
  pack_weights<<<kDim, 256, 0, stream>>>(network_2_weight, g_wp, g_wscale, 1);
  pack_weights<<<kOut, 256, 0, stream>>>(network_4_weight, g_wp, g_wscale, 2);
}

extern "C" void run(const float* x, const float* network_0_weight, const float* network_0_bias,
                    const float* network_2_weight, const float* network_2_bias,
                    const float* network_4_weight, const float* network_4_bias, float* out,
                    cudaStream_t stream) {
  if (!g_wp)
    prepare(x, network_0_weight, network_0_bias, network_2_weight, network_2_bias, network_4_weight,
            network_4_bias, out, stream);
  cudaLaunchConfig_t cfg = {};
  cudaLaunchAttribute attr = {};
  make_config(cfg, attr, g_cluster, stream);
  if (g_cluster == 2) {
    cudaLaunchKernelEx(&cfg, mlp_kernel<2>, x, (const uint8_t*)g_wp, (const float*)g_wscale,
                       network_0_bias, network_2_bias, network_4_bias, g_xq, g_xscale, g_h, out,
                       g_counter);
  } else {
    cudaLaunchKernelEx(&cfg, mlp_kernel<kCluster>, x, (const uint8_t*)g_wp, (const float*)g_wscale,
                       network_0_bias, network_2_bias, network_4_bias, g_xq, g_xscale, g_h, out,
                       g_counter);
  }
}
