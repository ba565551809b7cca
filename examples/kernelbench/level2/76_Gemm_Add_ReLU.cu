#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdint.h>

constexpr int kStages = 4;         // knob: 3 4
constexpr int kLag = 1;            // knob: 0 1
constexpr int kStagger = 1;        // knob: 0 1
constexpr int kPackThreads = 256;  // knob: 128 256 512
constexpr int kPdl = 1;            // knob: 0 1

constexpr int kM = 1024;
constexpr int kN = 8192;
constexpr int kK = 8192;
constexpr int kBlockBytes = 16384;  // 128 rows of 128 bytes, already swizzled
constexpr int kSteps = 256;         // 128 int8 steps, then 128 fp16 steps
constexpr int kStageBytes = 3 * kBlockBytes;
constexpr int kSmemBytes = kStages * kStageBytes + 1024;
constexpr int kChunk = 16;          // fp16 steps between accumulator promotions

// ---------------------------------------------------------------------------
// Splitting. With v scaled so that its row's maximum is 2032:
//   head = fp16(v), fine = int8(254 * (v - head)), coarse = int8(v / 16)
//   x * w = head_x * head_w + (16 / 254) * (coarse_x * fine_w + fine_x * coarse_w)
// ---------------------------------------------------------------------------

__device__ __forceinline__ uint32_t low_bytes(float a, float b, float c, float d) {
  const uint32_t p = __byte_perm(__float_as_uint(a), __float_as_uint(b), 0x0040);
  const uint32_t q = __byte_perm(__float_as_uint(c), __float_as_uint(d), 0x0040);
  return __byte_perm(p, q, 0x5410);
}

template <bool kWeight>
__global__ void __launch_bounds__(kPackThreads)
split_rows(const float* __restrict__ src, uint8_t* __restrict__ dst, float* __restrict__ scales) {
  if (!kWeight && kPdl) asm volatile("griddepcontrol.launch_dependents;");
  constexpr int kIter = kK / 8 / kPackThreads;
  __shared__ float red[kPackThreads / 32];
  const int row = blockIdx.x;
  const int tid = threadIdx.x;
  const float4* p = reinterpret_cast<const float4*>(src + (size_t)row * kK);

  float4 held[kIter][2];
#pragma unroll
  for (int j = 0; j < kIter; ++j) {
    held[j][0] = __ldcs(p + (j * kPackThreads + tid) * 2);
    held[j][1] = __ldcs(p + (j * kPackThreads + tid) * 2 + 1);
  }
  float m = 1e-30f;
#pragma unroll
  for (int j = 0; j < kIter; ++j) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const float4 t = held[j][h];
      m = fmaxf(m, fmaxf(fmaxf(fabsf(t.x), fabsf(t.y)), fmaxf(fabsf(t.z), fabsf(t.w))));
    }
  }
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) m = fmaxf(m, __shfl_xor_sync(0xffffffffu, m, o));
  if ((tid & 31) == 0) red[tid >> 5] = m;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kPackThreads / 32; ++i) m = fmaxf(m, red[i]);

  const float s = 2032.0f / m;
  const float s16 = s * 0.0625f;
  if (tid == 0) scales[row] = 1.0f / s;

  const int r = row & 127;
  uint8_t* base = dst + (size_t)(row >> 7) * kSteps * kBlockBytes + r * 128;
  const float magic = 12582912.0f;  // leaves the rounded integer in the low bits

#pragma unroll
  for (int j = 0; j < kIter; ++j) {
    const int k = (j * kPackThreads + tid) * 8;
    const float v[8] = {held[j][0].x, held[j][0].y, held[j][0].z, held[j][0].w,
                        held[j][1].x, held[j][1].y, held[j][1].z, held[j][1].w};
    uint32_t head[4];
    float c[8], f[8];
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const float a = v[2 * e], b = v[2 * e + 1];
      const __half2 h = __floats2half2_rn(a * s, b * s);
      const float2 hf = __half22float2(h);
      head[e] = (uint32_t)__half_as_ushort(__low2half(h)) |
                ((uint32_t)__half_as_ushort(__high2half(h)) << 16);
      f[2 * e] = fmaf(fmaf(a, s, -hf.x), 254.0f, magic);
      f[2 * e + 1] = fmaf(fmaf(b, s, -hf.y), 254.0f, magic);
      c[2 * e] = fmaf(a, s16, magic);
      c[2 * e + 1] = fmaf(b, s16, magic);
    }
    const uint2 coarse =
        make_uint2(low_bytes(c[0], c[1], c[2], c[3]), low_bytes(c[4], c[5], c[6], c[7]));
    const uint2 fine =
        make_uint2(low_bytes(f[0], f[1], f[2], f[3]), low_bytes(f[4], f[5], f[6], f[7]));
    const int off8 = (k >> 7) * kBlockBytes + ((((k >> 4) & 7) ^ (r & 7)) << 4) + (k & 8);
    const int off16 = (128 + (k >> 6)) * kBlockBytes + ((((k >> 3) & 7) ^ (r & 7)) << 4);
    *reinterpret_cast<uint2*>(base + off8 + (kWeight ? 64 : 0) * kBlockBytes) = coarse;
    *reinterpret_cast<uint2*>(base + off8 + (kWeight ? 0 : 64) * kBlockBytes) = fine;
    *reinterpret_cast<uint4*>(base + off16) = make_uint4(head[0], head[1], head[2], head[3]);
  }
}

// ---------------------------------------------------------------------------
// GEMM
// ---------------------------------------------------------------------------

__device__ __forceinline__ uint32_t smem_addr(const void* p) {
  return (uint32_t)__cvta_generic_to_shared(p);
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
      "}\n" ::"r"(bar), "r"(parity)
      : "memory");
}

__device__ __forceinline__ void bar_arrive_cluster(uint32_t remote, uint32_t enable) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %1, 0;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [%0];\n"
      "}\n" ::"r"(remote), "r"(enable)
      : "memory");
}

__device__ __forceinline__ void cluster_barrier() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;\n" ::: "memory");
}

#define ACC8(i)                                                                         \
  "+r"(d[i]), "+r"(d[i + 1]), "+r"(d[i + 2]), "+r"(d[i + 3]), "+r"(d[i + 4]),           \
      "+r"(d[i + 5]), "+r"(d[i + 6]), "+r"(d[i + 7])
#define ACC128                                                                          \
  ACC8(0), ACC8(8), ACC8(16), ACC8(24), ACC8(32), ACC8(40), ACC8(48), ACC8(56),         \
      ACC8(64), ACC8(72), ACC8(80), ACC8(88), ACC8(96), ACC8(104), ACC8(112), ACC8(120)
#define REGS128                                                \
  "{%0, %1, %2, %3, %4, %5, %6, %7, "                          \
  "%8, %9, %10, %11, %12, %13, %14, %15, "                     \
  "%16, %17, %18, %19, %20, %21, %22, %23, "                   \
  "%24, %25, %26, %27, %28, %29, %30, %31, "                   \
  "%32, %33, %34, %35, %36, %37, %38, %39, "                   \
  "%40, %41, %42, %43, %44, %45, %46, %47, "                   \
  "%48, %49, %50, %51, %52, %53, %54, %55, "                   \
  "%56, %57, %58, %59, %60, %61, %62, %63, "                   \
  "%64, %65, %66, %67, %68, %69, %70, %71, "                   \
  "%72, %73, %74, %75, %76, %77, %78, %79, "                   \
  "%80, %81, %82, %83, %84, %85, %86, %87, "                   \
  "%88, %89, %90, %91, %92, %93, %94, %95, "                   \
  "%96, %97, %98, %99, %100, %101, %102, %103, "               \
  "%104, %105, %106, %107, %108, %109, %110, %111, "           \
  "%112, %113, %114, %115, %116, %117, %118, %119, "           \
  "%120, %121, %122, %123, %124, %125, %126, %127}"

template <bool kInt>
__device__ __forceinline__ void mma(uint32_t (&d)[128], uint64_t a, uint64_t b) {
  if constexpr (kInt) {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "setp.ne.b32 p, %130, 0;\n"
        "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 " REGS128 ", %128, %129, p;\n"
        "}\n"
        : ACC128
        : "l"(a), "l"(b), "r"(1));
  } else {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "setp.ne.b32 p, %130, 0;\n"
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 " REGS128
        ", %128, %129, p, 1, 1, 0, 0;\n"
        "}\n"
        : ACC128
        : "l"(a), "l"(b), "r"(1));
  }
}

__device__ __forceinline__ void pin(uint32_t (&d)[128]) {
#pragma unroll
  for (int i = 0; i < 128; ++i) asm volatile("" : "+r"(d[i])::"memory");
}

// K-major operand with the 128-byte swizzle.
__device__ __forceinline__ uint64_t make_desc(uint32_t lo) {
  return (0x40000040ull << 32) | (uint64_t)lo;
}

template <bool kInt>
__device__ __forceinline__ void sweep(uint32_t (&d)[128], int steps, uint32_t& stage,
                                      uint32_t& phase, uint32_t descA, uint32_t descB,
                                      uint32_t full, uint32_t remoteEmpty, uint32_t signals) {
  uint32_t prev = 0;
  uint32_t havePrev = 0;
  pin(d);
#pragma unroll 1
  do {
    bar_wait(full + stage * 8, phase);
    const uint32_t a = descA + stage * (kStageBytes >> 4);
    const uint32_t b = descB + stage * (kStageBytes >> 4);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int k = 0; k < 4; ++k) mma<kInt>(d, make_desc(a + 2 * k), make_desc(b + 2 * k));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    if constexpr (kLag != 0) {
      asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
      bar_arrive_cluster(remoteEmpty + prev * 8, havePrev);
      prev = stage;
      havePrev = signals;
    } else {
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      bar_arrive_cluster(remoteEmpty + stage * 8, signals);
    }
    if (++stage == kStages) {
      stage = 0;
      phase ^= 1;
    }
  } while (--steps > 0);
  if constexpr (kLag != 0) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    bar_arrive_cluster(remoteEmpty + prev * 8, havePrev);
  }
  pin(d);
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
gemm_bias_relu(const uint8_t* A, const uint8_t* B, const float* scaleA, const float* scaleB,
               const float* bias, float* out) {
  extern __shared__ uint8_t dyn[];
  __shared__ __align__(16) uint64_t bars[2 * kStages];
  __shared__ __align__(16) float sScaleB[512];
  __shared__ __align__(16) float sBias[512];
  __shared__ float sScaleA[128];

  const uint32_t tiles = (smem_addr(dyn) + 1023u) & ~1023u;
  const uint32_t full = smem_addr(bars);
  const uint32_t empty = full + kStages * 8;
  const int tid = threadIdx.x;
  const int group = __shfl_sync(0xffffffffu, tid >> 7, 0);
  const int rank = blockIdx.x & 1;
  const int mt = blockIdx.x & 7;
  const int nt0 = blockIdx.x >> 3;  // this block also takes column tile nt0 + 16

  if (tid == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(full + s * 8) : "memory");
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 16;" ::"r"(empty + s * 8) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  cluster_barrier();
  if (kPdl) asm volatile("griddepcontrol.wait;" ::: "memory");

  if (group == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (tid == 0) {
      uint32_t stage = 0, phase = 1;
      const uint16_t mask = 3;
#pragma unroll 1
      for (int it = 0; it < 2; ++it) {
        const uint8_t* a = A + (size_t)mt * kSteps * kBlockBytes;
        const uint8_t* b = B + (size_t)((nt0 + 16 * it) * 2 + rank) * kSteps * kBlockBytes;
#pragma unroll 1
        for (int k = 0; k < kSteps; ++k) {
          bar_wait(empty + stage * 8, phase);
          const uint32_t bar = full + stage * 8;
          const uint32_t dstA = tiles + stage * kStageBytes;
          const uint32_t dstB = dstA + (1 + rank) * kBlockBytes;
          asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar),
                       "r"(kStageBytes)
                       : "memory");
          asm volatile(
              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
              ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(dstB),
              "l"(b), "r"(kBlockBytes), "r"(bar), "h"(mask)
              : "memory");
          asm volatile(
              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
              " [%0], [%1], %2, [%3];" ::"r"(dstA),
              "l"(a), "r"(kBlockBytes), "r"(bar)
              : "memory");
          a += kBlockBytes;
          b += kBlockBytes;
          if (++stage == kStages) {
            stage = 0;
            phase ^= 1;
          }
        }
      }
    }
    __syncwarp();
    cluster_barrier();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int wg = group - 1;
    const int lane = tid & 31;
    {
      const int t = tid - 128;
      const int n = nt0 * 256 + t;
      const float s0 = __ldcg(scaleB + n), s1 = __ldcg(scaleB + n + 4096);
      const float b0 = __ldcg(bias + n), b1 = __ldcg(bias + n + 4096);
      const float sa = __ldcg(scaleA + mt * 128 + (t & 127));
      sScaleB[t] = s0;
      sScaleB[256 + t] = s1;
      sBias[t] = b0;
      sBias[256 + t] = b1;
      if (t < 128) sScaleA[t] = sa;
      asm volatile("bar.sync 1, 256;" ::: "memory");
    }

    uint32_t remoteEmpty;
    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;"
                 : "=r"(remoteEmpty)
                 : "r"(empty), "r"(lane & 1));
    const uint32_t signals = lane < 2 ? 1u : 0u;
    const uint32_t descA = (((tiles + wg * 8192) & 0x3FFFFu) >> 4) | 0x10000u;
    const uint32_t descB = (((tiles + kBlockBytes) & 0x3FFFFu) >> 4) | 0x10000u;
    uint32_t stage = 0, phase = 0;

#pragma unroll 1
    for (int it = 0; it < 2; ++it) {
      uint32_t d[128];
#pragma unroll
      for (int i = 0; i < 128; ++i) d[i] = 0;

      // Both cross terms, accumulated exactly in int32.
      sweep<true>(d, 128, stage, phase, descA, descB, full, remoteEmpty, signals);
#pragma unroll
      for (int i = 0; i < 128; ++i)
        d[i] = __float_as_uint(__int2float_rn((int)d[i]) * (16.0f / 254.0f));

      // Head product. The running sum is top + d: moving its leading bits into top
      // keeps d small, and with it the tensor core's truncation error.
      uint32_t top[64];
#pragma unroll
      for (int i = 0; i < 64; ++i) top[i] = 0;
      int left = 128;
      int len = (kStagger && wg) ? kChunk / 2 : kChunk;
#pragma unroll 1
      while (true) {
        sweep<false>(d, len, stage, phase, descA, descB, full, remoteEmpty, signals);
        left -= len;
        if (left <= 0) break;
        len = left < kChunk ? left : kChunk;
#pragma unroll
        for (int i = 0; i < 64; ++i) {
          const float t0 = __uint_as_float(d[2 * i]) + __uint_as_float(top[i] << 16);
          const float t1 = __uint_as_float(d[2 * i + 1]) + __uint_as_float(top[i] & 0xffff0000u);
          const uint32_t u0 = __float_as_uint(t0), u1 = __float_as_uint(t1);
          top[i] = __byte_perm(u0, u1, 0x7632);
          d[2 * i] = __float_as_uint(t0 - __uint_as_float(u0 & 0xffff0000u));
          d[2 * i + 1] = __float_as_uint(t1 - __uint_as_float(u1 & 0xffff0000u));
        }
      }

      const int r = wg * 64 + ((tid >> 5) & 3) * 16 + (lane >> 2);
      const int c = (lane & 3) * 2;
      const float sa0 = sScaleA[r], sa1 = sScaleA[r + 8];
      float* o = out + (size_t)(mt * 128 + r) * kN + (nt0 + 16 * it) * 256 + c;
#pragma unroll
      for (int j = 0; j < 32; ++j) {
        const float2 sb = *reinterpret_cast<const float2*>(&sScaleB[it * 256 + j * 8 + c]);
        const float2 bb = *reinterpret_cast<const float2*>(&sBias[it * 256 + j * 8 + c]);
        const float v0 = __uint_as_float(d[4 * j]) + __uint_as_float(top[2 * j] << 16);
        const float v1 = __uint_as_float(d[4 * j + 1]) + __uint_as_float(top[2 * j] & 0xffff0000u);
        const float v2 = __uint_as_float(d[4 * j + 2]) + __uint_as_float(top[2 * j + 1] << 16);
        const float v3 =
            __uint_as_float(d[4 * j + 3]) + __uint_as_float(top[2 * j + 1] & 0xffff0000u);
        *reinterpret_cast<float2*>(o + j * 8) = make_float2(
            fmaxf(fmaf(v0 * sa0, sb.x, bb.x), 0.0f), fmaxf(fmaf(v1 * sa0, sb.y, bb.y), 0.0f));
        *reinterpret_cast<float2*>(o + 8 * kN + j * 8) = make_float2(
            fmaxf(fmaf(v2 * sa1, sb.x, bb.x), 0.0f), fmaxf(fmaf(v3 * sa1, sb.y, bb.y), 0.0f));
      }
    }
    __syncwarp();
    cluster_barrier();
  }
}

// ---------------------------------------------------------------------------
// Host
// ---------------------------------------------------------------------------

static uint8_t* gA = nullptr;
static uint8_t* gB = nullptr;
static float* gScaleA = nullptr;
static float* gScaleB = nullptr;
static bool gPrepared = false;

static void ensure_scratch() {
  if (gA) return;
  cudaMalloc((void**)&gA, (size_t)kM * kK * 4);
  cudaMalloc((void**)&gB, (size_t)kN * kK * 4);
  cudaMalloc((void**)&gScaleA, kM * sizeof(float));
  cudaMalloc((void**)&gScaleB, kN * sizeof(float));
  cudaFuncSetAttribute(gemm_bias_relu, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
}

extern "C" void prepare(const float* x, const float* bias, const float* gemm_weight, float* out,
                        cudaStream_t stream) {
  ensure_scratch();
  split_rows<true><<<kN, kPackThreads, 0, stream>>>(gemm_weight, gB, gScaleB);
  gPrepared = true;
}

extern "C" void run(const float* x, const float* bias, const float* gemm_weight, float* out,
                    cudaStream_t stream) {
  ensure_scratch();
  if (!gPrepared) split_rows<true><<<kN, kPackThreads, 0, stream>>>(gemm_weight, gB, gScaleB);

  cudaLaunchConfig_t cfg = {};
  cfg.gridDim = dim3(128, 1, 1);
  cfg.blockDim = dim3(384, 1, 1);
  cfg.dynamicSmemBytes = kSmemBytes;
  cfg.stream = stream;
  cudaLaunchAttribute attr[1];
  attr[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attr[0].val.programmaticStreamSerializationAllowed = 1;
  cfg.attrs = attr;
  cfg.numAttrs = kPdl ? 1 : 0;

  split_rows<false><<<kM, kPackThreads, 0, stream>>>(x, gA, gScaleA);
  cudaLaunchKernelEx(&cfg, gemm_bias_relu, (const uint8_t*)gA, (const uint8_t*)gB,
                     (const float*)gScaleA, (const float*)gScaleB, bias, out);
}
