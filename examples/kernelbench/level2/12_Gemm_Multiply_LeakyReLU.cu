#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kStages = 4;          // knob: 3 4
constexpr int kPrefetch = 0;        // knob: 0 3 6 12
constexpr int kSplitThreads = 256;  // knob: 128 256 512 1024
constexpr bool kOverlap = true;     // knob: true false

constexpr int kM = 1024;
constexpr int kN = 8192;
constexpr int kK = 8192;
constexpr int kKTiles = 256;  // 128 int8 tiles, then 128 fp16 tiles; each is 128 bytes deep
constexpr int kChunks = 4;    // the fp16 sum is re-centred between chunks to limit truncation error
constexpr int kABytes = 128 * 128;
constexpr int kBBytes = 256 * 128;
constexpr int kStageBytes = kABytes + kBBytes;
constexpr int kSmemBytes = kStages * kStageBytes + 4096 + 128 + 1024;

// ---------------------------------------------------------------------------------------------
// Splitting. v * s = head (fp16) + residual, with s chosen per row so that max |v * s| = 2032.
//   x * w = head_x * head_w + x * residual_w + residual_x * w   (up to 2^-24)
// The two cross terms are 2^-12 of the product and are evaluated with 8-bit factors.
// ---------------------------------------------------------------------------------------------

__device__ __forceinline__ uint32_t pack_low_bytes(float a, float b, float c, float d) {
  const uint32_t p = __byte_perm(__float_as_uint(a), __float_as_uint(b), 0x0040);
  const uint32_t q = __byte_perm(__float_as_uint(c), __float_as_uint(d), 0x0040);
  return __byte_perm(p, q, 0x5410);
}

__device__ __forceinline__ uint32_t half2_bits(__half2 h) {
  return (uint32_t)__half_as_ushort(__low2half(h)) |
         ((uint32_t)__half_as_ushort(__high2half(h)) << 16);
}

__device__ __forceinline__ void split4(const float4 v, const float s, uint32_t& h0, uint32_t& h1,
                                       uint32_t& coarse, uint32_t& residual) {
  constexpr float kMagic = 12582912.f;  // 1.5 * 2^23: the low byte becomes the rounded integer
  const __half2 a = __floats2half2_rn(v.x * s, v.y * s);
  const __half2 b = __floats2half2_rn(v.z * s, v.w * s);
  const float2 fa = __half22float2(a);
  const float2 fb = __half22float2(b);
  h0 = half2_bits(a);
  h1 = half2_bits(b);
  const float c = s * 0.0625f;
  coarse = pack_low_bytes(fmaf(v.x, c, kMagic), fmaf(v.y, c, kMagic), fmaf(v.z, c, kMagic),
                          fmaf(v.w, c, kMagic));
  residual = pack_low_bytes(fmaf(fmaf(v.x, s, -fa.x), 254.f, kMagic),
                            fmaf(fmaf(v.y, s, -fa.y), 254.f, kMagic),
                            fmaf(fmaf(v.z, s, -fb.x), 254.f, kMagic),
                            fmaf(fmaf(v.w, s, -fb.y), 254.f, kMagic));
}

__device__ __forceinline__ float absmax4(const float4 v) {
  return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
}

template <bool kIsWeight>
__global__ void __launch_bounds__(kSplitThreads)
split_kernel(const float* __restrict__ src, uint8_t* __restrict__ dst,
             float* __restrict__ inv_scale) {
  if (!kIsWeight && kOverlap) asm volatile("griddepcontrol.launch_dependents;");
  constexpr int kIters = kK / (8 * kSplitThreads);
  constexpr int kTileBytes = kIsWeight ? kBBytes : kABytes;
  __shared__ float red[32];
  const int row = blockIdx.x;
  const int tid = threadIdx.x;
  const float4* p = reinterpret_cast<const float4*>(src + (size_t)row * kK);

  float4 v[kIters][2];
#pragma unroll
  for (int i = 0; i < kIters; ++i) {
    v[i][0] = __ldcs(p + 2 * (i * kSplitThreads + tid));
    v[i][1] = __ldcs(p + 2 * (i * kSplitThreads + tid) + 1);
  }
  float m = 1e-30f;
#pragma unroll
  for (int i = 0; i < kIters; ++i) m = fmaxf(m, fmaxf(absmax4(v[i][0]), absmax4(v[i][1])));
  m = __uint_as_float(__reduce_max_sync(0xffffffffu, __float_as_uint(m)));
  if ((tid & 31) == 0) red[tid >> 5] = m;
  __syncthreads();
  m = red[tid & (kSplitThreads / 32 - 1)];
  m = __uint_as_float(__reduce_max_sync(0xffffffffu, __float_as_uint(m)));
  const float s = 2032.f / m;
  if (tid == 0) inv_scale[row] = 1.f / s;

  int tile, r;
  if (kIsWeight) {
    // Rows are permuted so that each GEMM thread owns four consecutive output columns.
    const int c = row & 255;
    tile = row >> 8;
    r = (c & 0xF0) | (((c >> 1) & 1) << 3) | (((c >> 2) & 3) << 1) | (c & 1);
  } else {
    tile = row >> 7;
    r = row & 127;
  }
  uint8_t* base = dst + (size_t)tile * kKTiles * kTileBytes + r * 128;
  const int swz = r & 7;
  constexpr int kCoarseOffset = (kIsWeight ? 64 : 0) * kTileBytes;
  constexpr int kResidualOffset = (kIsWeight ? 0 : 64) * kTileBytes;

#pragma unroll
  for (int i = 0; i < kIters; ++i) {
    const int g = i * kSplitThreads + tid;  // group of 8 values
    uint4 h;
    uint2 co, re;
    split4(v[i][0], s, h.x, h.y, co.x, re.x);
    split4(v[i][1], s, h.z, h.w, co.y, re.y);
    const int o8 = (g >> 4) * kTileBytes + ((((g >> 1) & 7) ^ swz) << 4) + ((g & 1) << 3);
    const int o16 = (128 + (g >> 3)) * kTileBytes + (((g & 7) ^ swz) << 4);
    *reinterpret_cast<uint4*>(base + o16) = h;
    *reinterpret_cast<uint2*>(base + kCoarseOffset + o8) = co;
    *reinterpret_cast<uint2*>(base + kResidualOffset + o8) = re;
  }
}

// ---------------------------------------------------------------------------------------------
// GEMM
// ---------------------------------------------------------------------------------------------

__device__ __forceinline__ void mbar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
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

__device__ __forceinline__ void mbar_arrive_cluster(uint32_t bar, uint32_t cta, uint32_t enable) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      ".reg .b32 ra;\n"
      "setp.ne.u32 p, %2, 0;\n"
      "mapa.shared::cluster.u32 ra, %0, %1;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [ra];\n"
      "}\n" ::"r"(bar),
      "r"(cta), "r"(enable)
      : "memory");
}

__device__ __forceinline__ void cluster_barrier() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ uint64_t make_desc(uint32_t addr) {
  return (uint64_t)(((addr & 0x3FFFFu) >> 4) | (1u << 16)) | (64ull << 32) | (1ull << 62);
}

#define ACC_REGS                                                                  \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "       \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, "   \
  "%31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, "   \
  "%46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, "   \
  "%61, %62, %63, %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, "   \
  "%76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, "   \
  "%91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, %104, "   \
  "%105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, "      \
  "%117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}"
#define ACC8(i)                                                                   \
  "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]),     \
      "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])
#define ACC_OPERANDS                                                              \
  ACC8(0), ACC8(8), ACC8(16), ACC8(24), ACC8(32), ACC8(40), ACC8(48), ACC8(56),   \
      ACC8(64), ACC8(72), ACC8(80), ACC8(88), ACC8(96), ACC8(104), ACC8(112), ACC8(120)

__device__ __forceinline__ void wgmma_s8(uint32_t (&d)[128], uint64_t a, uint64_t b) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 " ACC_REGS ", %128, %129, p;\n"
      "}\n"
      : ACC_OPERANDS
      : "l"(a), "l"(b), "r"(1));
}

__device__ __forceinline__ void wgmma_f16(uint32_t (&d)[128], uint64_t a, uint64_t b) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 " ACC_REGS
      ", %128, %129, p, 1, 1, 0, 0;\n"
      "}\n"
      : ACC_OPERANDS
      : "l"(a), "l"(b), "r"(1));
}

__device__ __forceinline__ void fence_acc(uint32_t (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+r"(d[i])::"memory");
}

template <bool kInt, int kCount>
__device__ __forceinline__ void mainloop(uint32_t (&acc)[128], uint32_t& it, const uint32_t tiles,
                                         const uint32_t a_offset, const uint32_t full,
                                         const uint32_t empty, const uint32_t lane) {
  fence_acc(acc);
#pragma unroll 1
  for (int k = 0; k < kCount; ++k) {
    const uint32_t s = it % kStages;
    const uint64_t da = make_desc(tiles + s * kStageBytes + a_offset);
    const uint64_t db = make_desc(tiles + s * kStageBytes + kABytes);
    mbar_wait(full + 8 * s, (it / kStages) & 1);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      if constexpr (kInt) {
        wgmma_s8(acc, da + 2 * j, db + 2 * j);
      } else {
        wgmma_f16(acc, da + 2 * j, db + 2 * j);
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    mbar_arrive_cluster(empty + 8 * ((it + kStages - 1) % kStages), lane & 1,
                        (k > 0 && lane < 2) ? 1u : 0u);
    ++it;
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  fence_acc(acc);
  mbar_arrive_cluster(empty + 8 * ((it + kStages - 1) % kStages), lane & 1, lane < 2 ? 1u : 0u);
}

__device__ __forceinline__ float held_lo(uint32_t h) { return __uint_as_float(h << 16); }
__device__ __forceinline__ float held_hi(uint32_t h) { return __uint_as_float(h & 0xffff0000u); }

// sw and bias already include the multiplier of 2.
__device__ __forceinline__ float finish(uint32_t a, float held, float sx, float sw, float bias) {
  const float v = fmaf((__uint_as_float(a) + held) * sx, sw, bias);
  return fmaxf(v, 0.1f * v);
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
gemm_kernel(const uint8_t* A, const uint8_t* B, const float* x_scale, const float* w_scale,
            const float* bias, float* out) {
  extern __shared__ __align__(16) uint8_t smem_raw[];
  const uint32_t raw = (uint32_t)__cvta_generic_to_shared(smem_raw);
  const uint32_t tiles = (raw + 1023u) & ~1023u;
  float* columns = reinterpret_cast<float*>(smem_raw + (tiles - raw) + kStages * kStageBytes);
  const uint32_t full = tiles + kStages * kStageBytes + 4096;
  const uint32_t empty = full + 64;

  const int tid = threadIdx.x;
  const int wg = __shfl_sync(0xffffffffu, tid >> 7, 0);
  const int mt = blockIdx.x & 7;   // 128 rows
  const int np = blockIdx.x >> 3;  // 512 columns: two tiles of 256

  if (tid == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      mbar_init(full + 8 * s, 1);
      mbar_init(empty + 8 * s, 16);  // 8 consumer warps in each of 2 blocks
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  cluster_barrier();

  if (wg == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (tid == 0) {
      const uint32_t rank = blockIdx.x & 1;
      const uint8_t* a = A + (size_t)mt * kKTiles * kABytes;
      const uint8_t* b = B + (size_t)np * 2 * kKTiles * kBBytes + rank * (kBBytes / 2);
      const uint16_t mask = 3;
      if (mt < 2) {
#pragma unroll 1
        for (int i = 0; i < kStages + kPrefetch; ++i) {
          asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(b + (size_t)i * kBBytes),
                       "r"(kBBytes / 2)
                       : "memory");
        }
      }
      asm volatile("griddepcontrol.wait;" ::: "memory");
#pragma unroll 1
      for (int it = 0; it < 2 * kKTiles; ++it) {
        const uint32_t s = (uint32_t)it % kStages;
        const uint32_t bar = full + 8 * s;
        const uint32_t dst = tiles + s * kStageBytes;
        mbar_wait(empty + 8 * s, (((uint32_t)it / kStages) & 1) ^ 1);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar),
                     "r"(kStageBytes)
                     : "memory");
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
            "[%0], [%1], %2, [%3], %4;" ::"r"(dst + kABytes + rank * (kBBytes / 2)),
            "l"(b + (size_t)it * kBBytes), "r"(kBBytes / 2), "r"(bar), "h"(mask)
            : "memory");
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
            "[%0], [%1], %2, [%3];" ::"r"(dst),
            "l"(a + (size_t)(it & (kKTiles - 1)) * kABytes), "r"(kABytes), "r"(bar)
            : "memory");
        if (kPrefetch > 0) {
          const int ahead = it + kPrefetch;
          if (it >= kStages && ahead < 2 * kKTiles && (ahead & 3) == (mt >> 1)) {
            asm volatile(
                "cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(b + (size_t)ahead * kBBytes),
                "r"(kBBytes / 2)
                : "memory");
          }
        }
      }
    }
    __syncwarp();
    cluster_barrier();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int ct = tid - 128;
    const uint32_t lane = tid & 31;
    const int row = mt * 128 + (ct >> 5) * 16 + (int)(lane >> 2);
    const uint32_t a_offset = (wg - 1) * (64 * 128);

#pragma unroll
    for (int i = 0; i < 2; ++i) {
      columns[i * 256 + ct] = 2.f * w_scale[np * 512 + i * 256 + ct];
      columns[512 + i * 256 + ct] = 2.f * bias[np * 512 + i * 256 + ct];
    }
    asm volatile("bar.sync 1, 256;" ::: "memory");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    const float sx0 = *reinterpret_cast<const volatile float*>(x_scale + row);
    const float sx1 = *reinterpret_cast<const volatile float*>(x_scale + row + 8);

    uint32_t it = 0;
#pragma unroll 1
    for (int t = 0; t < 2; ++t) {
      uint32_t acc[128];
#pragma unroll
      for (int i = 0; i < 128; ++i) acc[i] = 0u;

      // Cross terms, summed exactly in int32.
      mainloop<true, 128>(acc, it, tiles, a_offset, full, empty, lane);
#pragma unroll
      for (int i = 0; i < 128; ++i) {
        asm volatile(
            "{\n"
            ".reg .f32 tmp;\n"
            "cvt.rn.f32.s32 tmp, %0;\n"
            "mul.rn.f32 %0, tmp, %1;\n"
            "}\n"
            : "+r"(acc[i])
            : "f"(16.f / 254.f));
      }

      // Head products. Between chunks the top 16 bits of each sum move to `held`, and the exact
      // remainder stays in the accumulator, so the tensor core always adds to a small value.
      uint32_t held[64];
#pragma unroll
      for (int i = 0; i < 64; ++i) held[i] = 0u;
#pragma unroll 1
      for (int c = 0; c < kChunks; ++c) {
        mainloop<false, 128 / kChunks>(acc, it, tiles, a_offset, full, empty, lane);
        if (c < kChunks - 1) {
#pragma unroll
          for (int i = 0; i < 64; ++i) {
            const float a0 = __uint_as_float(acc[2 * i]) + held_lo(held[i]);
            const float a1 = __uint_as_float(acc[2 * i + 1]) + held_hi(held[i]);
            held[i] = __byte_perm(__float_as_uint(a0), __float_as_uint(a1), 0x7632);
            acc[2 * i] = __float_as_uint(a0 - held_hi(__float_as_uint(a0)));
            acc[2 * i + 1] = __float_as_uint(a1 - held_hi(__float_as_uint(a1)));
          }
        }
      }

      const int col = t * 256 + (int)(lane & 3) * 4;
      float* o = out + (size_t)row * kN + np * 512 + col;
#pragma unroll
      for (int g = 0; g < 16; ++g) {
        const float4 sw = *reinterpret_cast<const float4*>(columns + col + 16 * g);
        const float4 bi = *reinterpret_cast<const float4*>(columns + 512 + col + 16 * g);
        float4 u, v;
        u.x = finish(acc[8 * g + 0], held_lo(held[4 * g + 0]), sx0, sw.x, bi.x);
        u.y = finish(acc[8 * g + 1], held_hi(held[4 * g + 0]), sx0, sw.y, bi.y);
        u.z = finish(acc[8 * g + 4], held_lo(held[4 * g + 2]), sx0, sw.z, bi.z);
        u.w = finish(acc[8 * g + 5], held_hi(held[4 * g + 2]), sx0, sw.w, bi.w);
        v.x = finish(acc[8 * g + 2], held_lo(held[4 * g + 1]), sx1, sw.x, bi.x);
        v.y = finish(acc[8 * g + 3], held_hi(held[4 * g + 1]), sx1, sw.y, bi.y);
        v.z = finish(acc[8 * g + 6], held_lo(held[4 * g + 3]), sx1, sw.z, bi.z);
        v.w = finish(acc[8 * g + 7], held_hi(held[4 * g + 3]), sx1, sw.w, bi.w);
        *reinterpret_cast<float4*>(o + 16 * g) = u;
        *reinterpret_cast<float4*>(o + 8 * kN + 16 * g) = v;
      }
    }
    __syncwarp();
    cluster_barrier();  // no block leaves while its peer may still signal it
  }
}

// ---------------------------------------------------------------------------------------------
// Host
// ---------------------------------------------------------------------------------------------

static uint8_t* g_a = nullptr;
static uint8_t* g_b = nullptr;
static float* g_x_scale = nullptr;
static float* g_w_scale = nullptr;
static bool g_prepared = false;

static void allocate() {
  if (g_a) return;
  cudaMalloc((void**)&g_a, (size_t)kM * kK * 4);
  cudaMalloc((void**)&g_b, (size_t)kN * kK * 4);
  cudaMalloc((void**)&g_x_scale, kM * sizeof(float));
  cudaMalloc((void**)&g_w_scale, kN * sizeof(float));
  cudaFuncSetAttribute(gemm_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
}

extern "C" void prepare(const float* x, const float* gemm_weight, const float* gemm_bias,
                        float* out, cudaStream_t stream) {
  allocate();
  split_kernel<true><<<kN, kSplitThreads, 0, stream>>>(gemm_weight, g_b, g_w_scale);
  g_prepared = true;
}

extern "C" void run(const float* x, const float* gemm_weight, const float* gemm_bias, float* out,
                    cudaStream_t stream) {
  if (!g_prepared) {
    allocate();
    split_kernel<true><<<kN, kSplitThreads, 0, stream>>>(gemm_weight, g_b, g_w_scale);
  }

  cudaLaunchAttribute attr[1];
  attr[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attr[0].val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t cfg = {};
  cfg.gridDim = dim3(128, 1, 1);
  cfg.blockDim = dim3(384, 1, 1);
  cfg.dynamicSmemBytes = kSmemBytes;
  cfg.stream = stream;
  cfg.attrs = attr;
  cfg.numAttrs = kOverlap ? 1 : 0;

  split_kernel<false><<<kM, kSplitThreads, 0, stream>>>(x, g_a, g_x_scale);
  cudaLaunchKernelEx(&cfg, gemm_kernel, (const uint8_t*)g_a, (const uint8_t*)g_b,
                     (const float*)g_x_scale, (const float*)g_w_scale, gemm_bias, out);
}
