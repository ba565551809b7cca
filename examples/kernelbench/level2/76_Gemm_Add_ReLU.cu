#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kStages = 3;          // knob: 3 4
constexpr int kCluster = 1;         // knob: 1 2
constexpr int kSplitThreads = 128;  // knob: 128 256 512
constexpr int kEagerRelease = 1;    // knob: 0 1
constexpr int kEvictFirst = 1;      // knob: 0 1
constexpr int kEarlyLaunch = 0;     // knob: 0 1

constexpr int kM = 1024;
constexpr int kN = 8192;
constexpr int kK = 8192;
constexpr int kTileM = 128;
constexpr int kTileN = 256;
constexpr int kSteps = kK / 32;  // one stage covers 32 of K: a row is 32 heads, then 32 residuals
constexpr int kPromote = 16;     // stages between promotions (512 of K)
constexpr int kBytesA = kTileM * 128;
constexpr int kBytesB = kTileN * 128;
constexpr int kStageBytes = kBytesA + kBytesB;
constexpr int kSmemBytes = kStages * kStageBytes + 1024;
constexpr int kBlocks = 128;
constexpr int kTilesPerBlock = 2;

// ---------------------------------------------------------------------------------------------
// Splitting: one block per row. Layout: [tile][K step][row in tile][128 swizzled bytes].
// ---------------------------------------------------------------------------------------------

__device__ __forceinline__ void split_pair(float a, float b, float scale, uint32_t& head,
                                           uint32_t& rest) {
  a *= scale;
  b *= scale;
  const __half2 h = __floats2half2_rn(a, b);
  const float2 f = __half22float2(h);
  const __half2 r = __floats2half2_rn(a - f.x, b - f.y);
  head = *reinterpret_cast<const uint32_t*>(&h);
  rest = *reinterpret_cast<const uint32_t*>(&r);
}

__device__ __forceinline__ float max_abs4(const float4& v) {
  return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
}

template <int kRows, bool kPermute>
__global__ void __launch_bounds__(kSplitThreads)
split_kernel(const float* __restrict__ src, unsigned char* __restrict__ dst,
             float* __restrict__ inverse) {
  constexpr int kGroups = kK / 8 / kSplitThreads;
  constexpr int kWarps = kSplitThreads / 32;
  __shared__ float partial[kWarps];

  if (kEarlyLaunch != 0 && !kPermute) {
    asm volatile("griddepcontrol.launch_dependents;");
  }

  const int row = blockIdx.x;
  const int tid = threadIdx.x;
  const float4* in = reinterpret_cast<const float4*>(src + (size_t)row * kK);

  float4 v[kGroups][2];
#pragma unroll
  for (int j = 0; j < kGroups; ++j) {
    const int g = j * kSplitThreads + tid;
    v[j][0] = __ldg(in + 2 * g);
    v[j][1] = __ldg(in + 2 * g + 1);
  }
  float m = 0.f;
#pragma unroll
  for (int j = 0; j < kGroups; ++j) m = fmaxf(m, fmaxf(max_abs4(v[j][0]), max_abs4(v[j][1])));
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  if ((tid & 31) == 0) partial[tid >> 5] = m;
  __syncthreads();
#pragma unroll
  for (int w = 0; w < kWarps; ++w) m = fmaxf(m, partial[w]);

  int e = (int)(__float_as_uint(m) >> 23);
  e = e < 15 ? 15 : (e > 254 ? 254 : e);
  const float scale = __uint_as_float((uint32_t)(268 - e) << 23);
  if (tid == 0) inverse[row] = __uint_as_float((uint32_t)(e - 14) << 23);

  const int tile = row / kRows;
  int r = row % kRows;
  if (kPermute) {
    // Reorder weight rows so that each GEMM thread ends with four adjacent output columns.
    const int c = r & 15;
    r = (r & ~15) | (((c >> 1) & 1) << 3) | ((c >> 2) << 1) | (c & 1);
  }
  unsigned char* base = dst + (size_t)tile * kSteps * kRows * 128 + (size_t)r * 128;
  const int swizzle = r & 7;

#pragma unroll
  for (int j = 0; j < kGroups; ++j) {
    const int g = j * kSplitThreads + tid;
    const int step = g >> 2;
    const int c = g & 3;
    uint4 head, rest;
    split_pair(v[j][0].x, v[j][0].y, scale, head.x, rest.x);
    split_pair(v[j][0].z, v[j][0].w, scale, head.y, rest.y);
    split_pair(v[j][1].x, v[j][1].y, scale, head.z, rest.z);
    split_pair(v[j][1].z, v[j][1].w, scale, head.w, rest.w);
    unsigned char* line = base + (size_t)step * (kRows * 128);
    *reinterpret_cast<uint4*>(line + ((c ^ swizzle) << 4)) = head;
    *reinterpret_cast<uint4*>(line + (((c + 4) ^ swizzle) << 4)) = rest;
  }
}

// ---------------------------------------------------------------------------------------------
// PTX helpers
// ---------------------------------------------------------------------------------------------

__device__ __forceinline__ uint32_t smem_address(const void* p) {
  return (uint32_t)__cvta_generic_to_shared(p);
}

__device__ __forceinline__ void bar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}

__device__ __forceinline__ void bar_expect(uint32_t bar, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}

__device__ __forceinline__ void bar_wait(uint32_t bar, uint32_t parity) {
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

// Each consumer warp arrives once on the barrier of every block of the cluster.
__device__ __forceinline__ void bar_release(uint32_t bar, uint32_t lane) {
  if (lane < (uint32_t)kCluster) {
    if (kCluster == 1) {
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(bar) : "memory");
    } else {
      asm volatile(
          "{\n"
          ".reg .b32 remote;\n"
          "mapa.shared::cluster.u32 remote, %0, %1;\n"
          "mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
          "}\n" ::"r"(bar),
          "r"(lane)
          : "memory");
    }
  }
}

__device__ __forceinline__ void bulk_load(uint32_t dst, const void* src, uint32_t bytes,
                                          uint32_t bar, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
      "[%0], [%1], %2, [%3], %4;" ::"r"(dst),
      "l"(src), "r"(bytes), "r"(bar), "l"(policy)
      : "memory");
}

__device__ __forceinline__ void bulk_multicast(uint32_t dst, const void* src, uint32_t bytes,
                                               uint32_t bar, uint16_t mask, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      ".L2::cache_hint [%0], [%1], %2, [%3], %4, %5;" ::"r"(dst),
      "l"(src), "r"(bytes), "r"(bar), "h"(mask), "l"(policy)
      : "memory");
}

// K-major operand with the 128-byte swizzle. `units` is the shared address divided by 16.
__device__ __forceinline__ uint64_t descriptor(uint32_t units) {
  return 0x4000004000000000ull | (uint64_t)(units | 0x10000u);
}

#define ACC8(i)                                                                       \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]),         \
      "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])

__device__ __forceinline__ void mma_64x256(float (&d)[128], uint64_t a, uint64_t b) {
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
      : "l"(a), "l"(b), "r"(1));
}

__device__ __forceinline__ void pin(float (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

__device__ __forceinline__ float low_part(uint32_t t) { return __uint_as_float(t << 16); }
__device__ __forceinline__ float high_part(uint32_t t) { return __uint_as_float(t & 0xffff0000u); }

__device__ __forceinline__ float finish(float sum, float sx, float sw, float b) {
  return fmaxf(fmaf(sum * sx, sw, b), 0.f);
}

// ---------------------------------------------------------------------------------------------
// GEMM: one producer warpgroup and two consumer warpgroups of 64x256 each.
// ---------------------------------------------------------------------------------------------

__global__ void __launch_bounds__(384, 1)
gemm_kernel(const unsigned char* xs, const unsigned char* ws, const float* x_inverse,
            const float* w_inverse, const float* bias, float* out) {
  extern __shared__ unsigned char dynamic_smem[];
  __shared__ __align__(16) float s_scale[kTilesPerBlock * kTileN];
  __shared__ __align__(16) float s_bias[kTilesPerBlock * kTileN];
  __shared__ __align__(16) float s_row[kTileM];
  __shared__ __align__(8) uint64_t s_bars[2 * kStages];

  const uint32_t tiles = (smem_address(dynamic_smem) + 1023u) & ~1023u;
  const uint32_t full = smem_address(s_bars);
  const uint32_t empty = full + 8 * kStages;
  const int group = __shfl_sync(0xffffffffu, (int)(threadIdx.x >> 7), 0);
  const int tile_m = blockIdx.x & 7;
  const int first_n = blockIdx.x >> 3;

  if (threadIdx.x == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      bar_init(full + 8 * s, 1);
      bar_init(empty + 8 * s, 8 * kCluster);
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  if (kCluster > 1) {
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }
  if (kEarlyLaunch != 0) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
  }

  if (group == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x == 0) {
      constexpr uint64_t kNormalPolicy = 0x1000000000000000ull;
      constexpr uint64_t kWeightPolicy = kEvictFirst != 0 ? 0x12F0000000000000ull : kNormalPolicy;
      constexpr uint32_t kShare = kBytesB / kCluster;
      const uint32_t offset = (blockIdx.x % kCluster) * kShare;
      uint32_t stage = 0, parity = 1;
#pragma unroll 1
      for (int t = 0; t < kTilesPerBlock; ++t) {
        const unsigned char* a = xs + (size_t)tile_m * kSteps * kBytesA;
        const unsigned char* b = ws + (size_t)(first_n + 16 * t) * kSteps * kBytesB + offset;
#pragma unroll 1
        for (int step = 0; step < kSteps; ++step) {
          bar_wait(empty + 8 * stage, parity);
          const uint32_t bar = full + 8 * stage;
          const uint32_t dst = tiles + stage * kStageBytes;
          bar_expect(bar, kStageBytes);
          if (kCluster == 1) {
            bulk_load(dst + kBytesA, b, kShare, bar, kWeightPolicy);
          } else {
            bulk_multicast(dst + kBytesA + offset, b, kShare, bar,
                           (uint16_t)((1 << kCluster) - 1), kWeightPolicy);
          }
          bulk_load(dst, a, kBytesA, bar, kNormalPolicy);
          a += kBytesA;
          b += kBytesB;
          if (++stage == kStages) {
            stage = 0;
            parity ^= 1;
          }
        }
      }
      // Keep the block alive until every arrival from the cluster has landed.
#pragma unroll 1
      for (int s = 0; s < kStages; ++s) {
        bar_wait(empty + 8 * stage, parity);
        if (++stage == kStages) {
          stage = 0;
          parity ^= 1;
        }
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    const int wg = group - 1;
    const uint32_t lane = threadIdx.x & 31;

    {
      const int c = (int)threadIdx.x - 128;
#pragma unroll
      for (int t = 0; t < kTilesPerBlock; ++t) {
        const int column = (first_n + 16 * t) * kTileN + c;
        s_scale[t * kTileN + c] = __ldcg(w_inverse + column);
        s_bias[t * kTileN + c] = __ldcg(bias + column);
      }
      if (c < kTileM) s_row[c] = __ldcg(x_inverse + tile_m * kTileM + c);
      __syncwarp();
      asm volatile("bar.sync 1, 256;" ::: "memory");
    }

    const uint32_t units = (tiles & 0x3ffffu) >> 4;
    const uint32_t units_a = units + wg * (64 * 128 / 16);
    const uint32_t units_b = units + kBytesA / 16;
    uint32_t stage = 0, parity = 0;

#pragma unroll 1
    for (int t = 0; t < kTilesPerBlock; ++t) {
      float d[128];
      uint32_t top[64];
#pragma unroll
      for (int i = 0; i < 128; ++i) d[i] = 0.f;
#pragma unroll
      for (int i = 0; i < 64; ++i) top[i] = 0u;

      // The two warpgroups promote at different times, so one always feeds the tensor cores.
      int step = 0;
      int stop = wg == 0 ? kPromote : kPromote / 2;
#pragma unroll 1
      do {
        int previous = -1;
        pin(d);
#pragma unroll 1
        do {
          bar_wait(full + 8 * stage, parity);
          const uint32_t a = units_a + stage * (kStageBytes / 16);
          const uint32_t b = units_b + stage * (kStageBytes / 16);
          asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
          mma_64x256(d, descriptor(a), descriptor(b + 4));      // head x residual
          mma_64x256(d, descriptor(a + 2), descriptor(b + 6));
          mma_64x256(d, descriptor(a + 4), descriptor(b));      // residual x head
          mma_64x256(d, descriptor(a + 6), descriptor(b + 2));
          mma_64x256(d, descriptor(a), descriptor(b));          // head x head
          mma_64x256(d, descriptor(a + 2), descriptor(b + 2));
          asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
          if (kEagerRelease != 0) {
            asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
            bar_release(empty + 8 * stage, lane);
          } else {
            asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
            if (previous >= 0) bar_release(empty + 8 * previous, lane);
            previous = (int)stage;
          }
          if (++stage == kStages) {
            stage = 0;
            parity ^= 1;
          }
        } while (++step < stop);

        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        pin(d);
        if (kEagerRelease == 0) bar_release(empty + 8 * previous, lane);

        // The running sum is top + d: move its leading 16 bits out of the accumulator.
#pragma unroll
        for (int i = 0; i < 64; ++i) {
          const float t0 = d[2 * i] + low_part(top[i]);
          const float t1 = d[2 * i + 1] + high_part(top[i]);
          const uint32_t u0 = __float_as_uint(t0);
          const uint32_t u1 = __float_as_uint(t1);
          top[i] = __byte_perm(u0, u1, 0x7632);
          d[2 * i] = t0 - high_part(u0);
          d[2 * i + 1] = t1 - high_part(u1);
        }
        stop = stop + kPromote < kSteps ? stop + kPromote : kSteps;
      } while (step < kSteps);

      const int r = wg * 64 + (int)((threadIdx.x >> 5) & 3) * 16 + (int)(lane >> 2);
      const int c = (int)(lane & 3) * 4;
      const float sx0 = s_row[r];
      const float sx1 = s_row[r + 8];
      float* o = out + (size_t)(tile_m * kTileM + r) * kN + (first_n + 16 * t) * kTileN + c;
#pragma unroll
      for (int g = 0; g < 16; ++g) {
        const float4 sw = *reinterpret_cast<const float4*>(s_scale + t * kTileN + 16 * g + c);
        const float4 bv = *reinterpret_cast<const float4*>(s_bias + t * kTileN + 16 * g + c);
        float4 u, v;
        u.x = finish(d[8 * g + 0] + low_part(top[4 * g + 0]), sx0, sw.x, bv.x);
        u.y = finish(d[8 * g + 1] + high_part(top[4 * g + 0]), sx0, sw.y, bv.y);
        u.z = finish(d[8 * g + 4] + low_part(top[4 * g + 2]), sx0, sw.z, bv.z);
        u.w = finish(d[8 * g + 5] + high_part(top[4 * g + 2]), sx0, sw.w, bv.w);
        v.x = finish(d[8 * g + 2] + low_part(top[4 * g + 1]), sx1, sw.x, bv.x);
        v.y = finish(d[8 * g + 3] + high_part(top[4 * g + 1]), sx1, sw.y, bv.y);
        v.z = finish(d[8 * g + 6] + low_part(top[4 * g + 3]), sx1, sw.z, bv.z);
        v.w = finish(d[8 * g + 7] + high_part(top[4 * g + 3]), sx1, sw.w, bv.w);
        __stcs(reinterpret_cast<float4*>(o + 16 * g), u);
        __stcs(reinterpret_cast<float4*>(o + 8 * kN + 16 * g), v);
      }
    }
  }
}

// ---------------------------------------------------------------------------------------------
// Host
// ---------------------------------------------------------------------------------------------

static unsigned char* g_xs = nullptr;
static unsigned char* g_ws = nullptr;
static float* g_x_inverse = nullptr;
static float* g_w_inverse = nullptr;
static bool g_prepared = false;

static void allocate() {
  if (g_ws != nullptr) return;
  cudaMalloc((void**)&g_xs, (size_t)kM * kK * 4);
  cudaMalloc((void**)&g_ws, (size_t)kN * kK * 4);
  cudaMalloc((void**)&g_x_inverse, kM * sizeof(float));
  cudaMalloc((void**)&g_w_inverse, kN * sizeof(float));
  cudaFuncSetAttribute(gemm_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
}

static void split_weights(const float* gemm_weight, cudaStream_t stream) {
  split_kernel<kTileN, true><<<kN, kSplitThreads, 0, stream>>>(gemm_weight, g_ws, g_w_inverse);
}

extern "C" void prepare(const float* x, const float* bias, const float* gemm_weight, float* out,
                        cudaStream_t stream) {
  (void)x;
  (void)bias;
  (void)out;
  allocate();
  split_weights(gemm_weight, stream);
  g_prepared = true;
}

extern "C" void run(const float* x, const float* bias, const float* gemm_weight, float* out,
                    cudaStream_t stream) {
  allocate();
  if (!g_prepared) split_weights(gemm_weight, stream);

  split_kernel<kTileM, false><<<kM, kSplitThreads, 0, stream>>>(x, g_xs, g_x_inverse);

  cudaLaunchAttribute attributes[2] = {};
  int count = 0;
  if (kCluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count].val.clusterDim.x = kCluster;
    attributes[count].val.clusterDim.y = 1;
    attributes[count].val.clusterDim.z = 1;
    ++count;
  }
  if (kEarlyLaunch != 0) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count].val.programmaticStreamSerializationAllowed = 1;
    ++count;
  }

  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(kBlocks, 1, 1);
  config.blockDim = dim3(384, 1, 1);
  config.dynamicSmemBytes = kSmemBytes;
  config.stream = stream;
  config.attrs = attributes;
  config.numAttrs = count;
  cudaLaunchKernelEx(&config, gemm_kernel, (const unsigned char*)g_xs, (const unsigned char*)g_ws,
                     (const float*)g_x_inverse, (const float*)g_w_inverse, bias, out);
}
