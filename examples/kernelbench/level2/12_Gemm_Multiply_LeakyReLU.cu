#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kStages = 4;          // knob: 3 4
constexpr int kCluster = 2;         // knob: 1 2
constexpr int kSplitThreads = 256;  // knob: 128 256 512
constexpr int kPrefetch = 0;        // knob: 0 4 8
constexpr int kStagger = 1;         // knob: 0 1

constexpr int kM = 1024;
constexpr int kN = 8192;
constexpr int kK = 8192;
constexpr int kBM = 128;
constexpr int kBN = 256;
constexpr int kKB = kK / 32;        // a stage row holds 32 heads, then 32 residuals
constexpr int kABytes = kBM * 128;
constexpr int kBBytes = kBN * 128;
constexpr int kStageBytes = kABytes + kBBytes;
constexpr int kChunk = 16;          // stages between promotions
constexpr int kGrid = 128;
constexpr int kTiles = 2;           // tiles per block
constexpr int kSmem = kStages * kStageBytes + 1024;

// ---------------------------------------------------------------- splitting

__device__ __forceinline__ void split2(float a, float b, float s, uint32_t& head, uint32_t& rest) {
  a *= s;
  b *= s;
  const __half2 h = __floats2half2_rn(a, b);
  const float2 f = __half22float2(h);
  const __half2 r = __floats2half2_rn(a - f.x, b - f.y);
  head = *reinterpret_cast<const uint32_t*>(&h);
  rest = *reinterpret_cast<const uint32_t*>(&r);
}

__device__ __forceinline__ float max4(float4 v) {
  return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
}

// Output layout: [row tile][k block][row in tile][128 swizzled bytes]
template <int ROWS>
__global__ void __launch_bounds__(kSplitThreads)
split_kernel(const float* __restrict__ src, uint8_t* __restrict__ dst, float* __restrict__ inv) {
  asm volatile("griddepcontrol.launch_dependents;");
  constexpr int G = kK / 8 / kSplitThreads;
  __shared__ float red[kSplitThreads / 32];
  const int row = blockIdx.x;
  const int tid = threadIdx.x;
  const float4* p = reinterpret_cast<const float4*>(src + (size_t)row * kK);
  float4 a[G], b[G];
#pragma unroll
  for (int j = 0; j < G; ++j) {
    const int g = j * kSplitThreads + tid;
    a[j] = __ldcs(p + 2 * g);
    b[j] = __ldcs(p + 2 * g + 1);
  }
  float m = 0.f;
#pragma unroll
  for (int j = 0; j < G; ++j) m = fmaxf(m, fmaxf(max4(a[j]), max4(b[j])));
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  if ((tid & 31) == 0) red[tid >> 5] = m;
  __syncthreads();
#pragma unroll
  for (int w = 0; w < kSplitThreads / 32; ++w) m = fmaxf(m, red[w]);
  int e = (int)(__float_as_uint(m) >> 23);
  e = min(max(e, 15), 254);
  const float s = __uint_as_float((uint32_t)(268 - e) << 23);
  if (tid == 0) inv[row] = __uint_as_float((uint32_t)(e - 14) << 23);

  const int r = row % ROWS;
  uint8_t* base = dst + (size_t)(row / ROWS) * kKB * (ROWS * 128) + r * 128;
#pragma unroll
  for (int j = 0; j < G; ++j) {
    const int g = j * kSplitThreads + tid;
    uint4 h, l;
    split2(a[j].x, a[j].y, s, h.x, l.x);
    split2(a[j].z, a[j].w, s, h.y, l.y);
    split2(b[j].x, b[j].y, s, h.z, l.z);
    split2(b[j].z, b[j].w, s, h.w, l.w);
    uint8_t* q = base + (size_t)(g >> 2) * (ROWS * 128);
    const int c = (g & 3) ^ (r & 7);
    *reinterpret_cast<uint4*>(q + c * 16) = h;
    *reinterpret_cast<uint4*>(q + (c ^ 4) * 16) = l;
  }
}

// ---------------------------------------------------------------- primitives

__device__ __forceinline__ uint32_t smem_u32(const void* p) {
  return (uint32_t)__cvta_generic_to_shared(p);
}

__device__ __forceinline__ void mbar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}

__device__ __forceinline__ void mbar_wait(uint32_t bar, uint32_t parity) {
  uint32_t ok;
  do {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
        "selp.u32 %0, 1, 0, p;\n"
        "}\n"
        : "=r"(ok)
        : "r"(bar), "r"(parity)
        : "memory");
  } while (!ok);
}

__device__ __forceinline__ void mbar_expect(uint32_t bar, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}

// Arrives on the barrier of block `cta` of the cluster, if `on` is not zero.
__device__ __forceinline__ void mbar_release(uint32_t bar, uint32_t cta, uint32_t on) {
  if constexpr (kCluster > 1) {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        ".reg .b32 ra;\n"
        "setp.ne.u32 p, %2, 0;\n"
        "mapa.shared::cluster.u32 ra, %0, %1;\n"
        "@p mbarrier.arrive.shared::cluster.b64 _, [ra];\n"
        "}\n" ::"r"(bar), "r"(cta), "r"(on)
        : "memory");
  } else {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "setp.ne.u32 p, %1, 0;\n"
        "@p mbarrier.arrive.shared::cta.b64 _, [%0];\n"
        "}\n" ::"r"(bar), "r"(on)
        : "memory");
  }
}

__device__ __forceinline__ void bulk_copy(uint32_t dst, const void* src, uint32_t bytes, uint32_t bar) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      ::"r"(dst), "l"(src), "r"(bytes), "r"(bar)
      : "memory");
}

__device__ __forceinline__ void bulk_multicast(uint32_t dst, const void* src, uint32_t bytes,
                                               uint32_t bar, uint16_t mask) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0], [%1], %2, [%3], %4;"
      ::"r"(dst), "l"(src), "r"(bytes), "r"(bar), "h"(mask)
      : "memory");
}

__device__ __forceinline__ void bulk_prefetch(const void* src, uint32_t bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(src), "r"(bytes) : "memory");
}

__device__ __forceinline__ void cluster_sync_all() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// K-major operand, 128-byte swizzle, 1024 bytes between groups of 8 rows.
__device__ __forceinline__ uint64_t make_desc(uint32_t lo) {
  return (uint64_t)lo | ((uint64_t)0x40000040u << 32);
}

#define ACC4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define ACC16(i) ACC4(i), ACC4(i + 4), ACC4(i + 8), ACC4(i + 12)

__device__ __forceinline__ void wgmma256(float (&d)[128], uint32_t a, uint32_t b) {
  const uint64_t da = make_desc(a);
  const uint64_t db = make_desc(b);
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
      : ACC16(0), ACC16(16), ACC16(32), ACC16(48), ACC16(64), ACC16(80), ACC16(96), ACC16(112)
      : "l"(da), "l"(db), "r"(1));
}

__device__ __forceinline__ void fence_acc(float (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

__device__ __forceinline__ float finish(float acc, float sx, float sw, float bias) {
  const float v = fmaf(acc * sx, sw, bias) * 2.0f;
  return v > 0.f ? v : v * 0.1f;
}

// ---------------------------------------------------------------- GEMM

__global__ void __launch_bounds__(384, 1)
gemm_kernel(const uint8_t* xs, const uint8_t* ws, const float* xinv, const float* winv,
            const float* bias, float* out) {
  extern __shared__ uint8_t dyn[];
  __shared__ __align__(16) float2 cols[kTiles * kBN];
  __shared__ __align__(8) uint64_t bars[2 * kStages];

  const int tid = threadIdx.x;
  const int wg = __shfl_sync(0xffffffffu, tid >> 7, 0);
  const uint32_t tiles = (smem_u32(dyn) + 1023u) & ~1023u;
  const uint32_t full = smem_u32(bars);
  const uint32_t empty = full + 8 * kStages;
  const int mt = blockIdx.x & 7;
  const int nt0 = blockIdx.x >> 3;

  if (tid == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      mbar_init(full + 8 * s, 1);
      mbar_init(empty + 8 * s, 8 * kCluster);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  for (int i = tid; i < kTiles * kBN; i += 384) {
    const int n = (nt0 + (i / kBN) * 16) * kBN + (i % kBN);
    cols[i] = make_float2(winv[n], bias[n]);
  }
  __syncthreads();
  if constexpr (kCluster > 1) cluster_sync_all();
  asm volatile("griddepcontrol.wait;" ::: "memory");

  if (wg == 0) {
    // Producer
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (tid == 0) {
      const uint32_t rank = blockIdx.x % kCluster;
      const uint8_t* a = xs + (size_t)mt * kKB * kABytes;
      uint32_t s = 0, phase = 1;
#pragma unroll 1
      for (int t = 0; t < kTiles; ++t) {
        const uint8_t* b = ws + (size_t)(nt0 + t * 16) * kKB * kBBytes;
#pragma unroll 1
        for (int kb = 0; kb < kKB; ++kb) {
          mbar_wait(empty + 8 * s, phase);
          const uint32_t bar = full + 8 * s;
          const uint32_t dst = tiles + s * kStageBytes;
          mbar_expect(bar, kStageBytes);
          if constexpr (kCluster > 1) {
            constexpr int part = kBBytes / kCluster;
            bulk_multicast(dst + kABytes + rank * part, b + (size_t)kb * kBBytes + rank * part, part,
                           bar, (uint16_t)((1 << kCluster) - 1));
          } else {
            bulk_copy(dst + kABytes, b + (size_t)kb * kBBytes, kBBytes / 2, bar);
            bulk_copy(dst + kABytes + kBBytes / 2, b + (size_t)kb * kBBytes + kBBytes / 2,
                      kBBytes / 2, bar);
          }
          bulk_copy(dst, a + (size_t)kb * kABytes, kABytes, bar);
          if constexpr (kPrefetch > 0) {
            const int pk = kb + kPrefetch;
            if (pk < kKB) {
              bulk_prefetch(b + (size_t)pk * kBBytes + mt * (kBBytes / 8), kBBytes / 8);
              bulk_prefetch(a + (size_t)pk * kABytes + nt0 * (kABytes / 16), kABytes / 16);
            }
          }
          if (++s == kStages) {
            s = 0;
            phase ^= 1;
          }
        }
      }
    }
    __syncwarp();
    if constexpr (kCluster > 1) cluster_sync_all();
  } else {
    // Consumers: 64 x 256 each
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int cw = wg - 1;
    const int lane = tid & 31;
    const int row = mt * kBM + cw * 64 + ((tid >> 5) & 3) * 16 + (lane >> 2);
    const uint32_t target = lane & (kCluster - 1);
    const uint32_t signals = lane < kCluster ? 1u : 0u;
    const uint32_t desc0 = ((tiles & 0x3FFFFu) >> 4) | (1u << 16);
    const uint32_t descA = desc0 + cw * (64 * 128 / 16);
    const uint32_t descB = desc0 + kABytes / 16;
    const float sx0 = __ldcg(xinv + row);
    const float sx1 = __ldcg(xinv + row + 8);
    uint32_t s = 0, phase = 0;

#pragma unroll 1
    for (int t = 0; t < kTiles; ++t) {
      float d[128];
      uint32_t top[64];
#pragma unroll
      for (int i = 0; i < 128; ++i) d[i] = 0.f;
#pragma unroll
      for (int i = 0; i < 64; ++i) top[i] = 0u;

      int kb = 0;
      int end = (kStagger != 0 && cw == 1) ? kChunk / 2 : kChunk;
#pragma unroll 1
      while (true) {
        uint32_t prev = 0, on = 0;
        fence_acc(d);
#pragma unroll 1
        do {
          mbar_wait(full + 8 * s, phase);
          const uint32_t a = descA + s * (kStageBytes / 16);
          const uint32_t b = descB + s * (kStageBytes / 16);
          asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
          wgmma256(d, a + 4, b);      // rest * head
          wgmma256(d, a, b + 4);      // head * rest
          wgmma256(d, a + 6, b + 2);
          wgmma256(d, a + 2, b + 6);
          wgmma256(d, a, b);          // head * head
          wgmma256(d, a + 2, b + 2);
          asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
          asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
          mbar_release(empty + 8 * prev, target, on);
          on = signals;
          prev = s;
          if (++s == kStages) {
            s = 0;
            phase ^= 1;
          }
        } while (++kb < end);
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        fence_acc(d);
        mbar_release(empty + 8 * prev, target, signals);
        if (kb >= kKB) break;
        end = min(end + kChunk, kKB);

        // Promotion: the running sum is top + d.
#pragma unroll
        for (int i = 0; i < 64; ++i) {
          const float t0 = d[2 * i] + __uint_as_float(top[i] << 16);
          const float t1 = d[2 * i + 1] + __uint_as_float(top[i] & 0xffff0000u);
          const uint32_t u0 = __float_as_uint(t0);
          const uint32_t u1 = __float_as_uint(t1);
          top[i] = __byte_perm(u0, u1, 0x7632);
          d[2 * i] = t0 - __uint_as_float(u0 & 0xffff0000u);
          d[2 * i + 1] = t1 - __uint_as_float(u1 & 0xffff0000u);
        }
      }

      float* o0 = out + (size_t)row * kN + (nt0 + t * 16) * kBN + (lane & 3) * 2;
      float* o1 = o0 + 8 * kN;
      const float4* cp = reinterpret_cast<const float4*>(cols + t * kBN) + (lane & 3);
#pragma unroll
      for (int j = 0; j < 32; ++j) {
        const float4 c = cp[j * 4];
        const uint32_t p0 = top[2 * j];
        const uint32_t p1 = top[2 * j + 1];
        float2 v0, v1;
        v0.x = finish(d[4 * j] + __uint_as_float(p0 << 16), sx0, c.x, c.y);
        v0.y = finish(d[4 * j + 1] + __uint_as_float(p0 & 0xffff0000u), sx0, c.z, c.w);
        v1.x = finish(d[4 * j + 2] + __uint_as_float(p1 << 16), sx1, c.x, c.y);
        v1.y = finish(d[4 * j + 3] + __uint_as_float(p1 & 0xffff0000u), sx1, c.z, c.w);
        *reinterpret_cast<float2*>(o0 + j * 8) = v0;
        *reinterpret_cast<float2*>(o1 + j * 8) = v1;
      }
    }
    __syncwarp();
    if constexpr (kCluster > 1) cluster_sync_all();
  }
}

// ---------------------------------------------------------------- host

static uint8_t* g_xs = nullptr;
static uint8_t* g_ws = nullptr;
static float* g_xinv = nullptr;
static float* g_winv = nullptr;
static bool g_prepared = false;

static void setup() {
  if (g_xs) return;
  cudaMalloc((void**)&g_xs, (size_t)kM * kK * 4);
  cudaMalloc((void**)&g_ws, (size_t)kN * kK * 4);
  cudaMalloc((void**)&g_xinv, kM * sizeof(float));
  cudaMalloc((void**)&g_winv, kN * sizeof(float));
  cudaFuncSetAttribute(gemm_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmem);
}

extern "C" void prepare(const float* x, const float* gemm_weight, const float* gemm_bias, float* out,
                        cudaStream_t stream) {
  setup();
  split_kernel<kBN><<<kN, kSplitThreads, 0, stream>>>(gemm_weight, g_ws, g_winv);
  g_prepared = true;
}

extern "C" void run(const float* x, const float* gemm_weight, const float* gemm_bias, float* out,
                    cudaStream_t stream) {
  setup();
  if (!g_prepared) {
    split_kernel<kBN><<<kN, kSplitThreads, 0, stream>>>(gemm_weight, g_ws, g_winv);
  }
  split_kernel<kBM><<<kM, kSplitThreads, 0, stream>>>(x, g_xs, g_xinv);

  cudaLaunchConfig_t cfg = {};
  cfg.gridDim = dim3(kGrid, 1, 1);
  cfg.blockDim = dim3(384, 1, 1);
  cfg.dynamicSmemBytes = kSmem;
  cfg.stream = stream;
  cudaLaunchAttribute attrs[2] = {};
  attrs[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attrs[0].val.programmaticStreamSerializationAllowed = 1;
  attrs[1].id = cudaLaunchAttributeClusterDimension;
  attrs[1].val.clusterDim.x = kCluster;
  attrs[1].val.clusterDim.y = 1;
  attrs[1].val.clusterDim.z = 1;
  cfg.attrs = attrs;
  cfg.numAttrs = kCluster > 1 ? 2 : 1;
  cudaLaunchKernelEx(&cfg, gemm_kernel, (const uint8_t*)g_xs, (const uint8_t*)g_ws,
                     (const float*)g_xinv, (const float*)g_winv, gemm_bias, out);
}
