// SwiGLU with a launch geometry and a cache policy for each class of size.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kTinyThreads = 128;  // knob: 64 128 256
constexpr int kSmallThreads = 288;  // knob: 128 192 288
constexpr int kMidBlocksPerSm = 4;  // knob: 2 4 8 16
constexpr int kMidLoad = 2;  // knob: 1 2
constexpr int kMidStream = 0;  // knob: 0 1
constexpr int kShareRcp = 1;  // knob: 0 1
constexpr int kBigThreads = 128;  // knob: 128 512
constexpr int kTailMiB = 32;  // knob: 0 16 32 64

constexpr int kMidUnroll = 2;
constexpr int kBigUnroll = kBigThreads >= 512 ? 1 : 2;

// 0: read-only, 1: no L1 and evict first, 2: streaming.
template <int kMode>
__device__ __forceinline__ uint4 load16(const uint4* p) {
  uint4 v;
  if constexpr (kMode == 0) {
    asm volatile("ld.global.nc.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  } else if constexpr (kMode == 1) {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p), "l"(policy));
  } else {
    asm volatile("ld.global.cs.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  }
  return v;
}

__device__ __forceinline__ float exp_neg(float g) {
  float e;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(e) : "f"(g * -1.4426950408889634f));
  return e;
}

__device__ __forceinline__ float reciprocal(float a) {
  float r;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a));
  return r;
}

template <bool kShare>
__device__ __forceinline__ uint32_t gated2(uint32_t g, uint32_t u) {
  if constexpr (kShare) {
    // Gates stop at -40, where SiLU is below 2e-16, so the denominators' product is finite.
    uint32_t clamped;
    asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(clamped) : "r"(g), "r"(0xC220C220u));
    g = clamped;
  }
  const float g0 = __uint_as_float(g << 16), g1 = __uint_as_float(g & 0xffff0000u);
  const float e0 = exp_neg(g0), e1 = exp_neg(g1);
  const float p0 = g0 * __uint_as_float(u << 16);
  const float p1 = g1 * __uint_as_float(u & 0xffff0000u);
  const float a = 1.0f + e0;
  float lo, hi;
  if constexpr (kShare) {
    const float r = reciprocal(fmaf(a, e1, a));
    lo = p0 * fmaf(r, e1, r);
    hi = p1 * (r * a);
  } else {
    lo = p0 * reciprocal(a);
    hi = p1 * reciprocal(1.0f + e1);
  }
  uint32_t out;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(out) : "f"(hi), "f"(lo));
  return out;
}

template <bool kShare>
__device__ __forceinline__ uint4 gated8(uint4 g, uint4 u) {
  return make_uint4(gated2<kShare>(g.x, u.x), gated2<kShare>(g.y, u.y),
                    gated2<kShare>(g.z, u.z), gated2<kShare>(g.w, u.w));
}

// Tiny: 8 bytes per thread, one row per blockIdx.y.
__global__ void __launch_bounds__(kTinyThreads)
    swiglu_tiny(const uint2* __restrict__ x, uint2* __restrict__ y, uint32_t per_row) {
  const uint32_t column = blockIdx.x * kTinyThreads + threadIdx.x;
  if (column >= per_row) return;
  const uint32_t base = blockIdx.y * per_row;
  const uint32_t in = 2 * base + column;
  const uint2 g = __ldg(x + in);
  const uint2 u = __ldg(x + (in + per_row));
  y[base + column] = make_uint2(gated2<false>(g.x, u.x), gated2<false>(g.y, u.y));
}

// Small: 16 bytes per thread, one row per blockIdx.y.
__global__ void __launch_bounds__(kSmallThreads)
    swiglu_small(const uint4* __restrict__ x, uint4* __restrict__ y, uint32_t per_row) {
  const uint32_t column = blockIdx.x * kSmallThreads + threadIdx.x;
  if (column >= per_row) return;
  const uint32_t base = blockIdx.y * per_row;
  const uint32_t in = 2 * base + column;
  const uint4 g = load16<1>(x + in);
  const uint4 u = load16<1>(x + (in + per_row));
  __stcs(y + (base + column), gated8<(kShareRcp != 0)>(g, u));
}

// One thread's share of the flattened output, which has fewer than 2^31 vectors.
template <int kUnroll, int kMode, bool kStream, bool kShare>
__device__ __forceinline__ void flat_part(const uint4* __restrict__ x, uint4* __restrict__ y,
                                          uint32_t first, uint32_t step, uint32_t total,
                                          uint32_t per_row, uint32_t magic, uint32_t shift) {
  uint4 g[kUnroll], u[kUnroll];
#pragma unroll
  for (int j = 0; j < kUnroll; ++j) {
    const uint32_t wanted = first + j * step;
    const uint32_t i = wanted < total ? wanted : total - 1;
    const uint32_t row = __umulhi(i, magic) >> shift;
    const uint32_t in = i + row * per_row;
    g[j] = load16<kMode>(x + in);
    u[j] = load16<kMode>(x + (in + per_row));
  }
#pragma unroll
  for (int j = 0; j < kUnroll; ++j) g[j] = gated8<kShare>(g[j], u[j]);
#pragma unroll
  for (int j = 0; j < kUnroll; ++j) {
    const uint32_t i = first + j * step;
    if (i < total) {
      if constexpr (kStream) {
        __stcs(y + i, g[j]);
      } else {
        y[i] = g[j];
      }
    }
  }
}

// Medium: the host picks the block size that spreads one wave evenly.
__global__ void __launch_bounds__(1024, 2)
    swiglu_mid(const uint4* __restrict__ x, uint4* __restrict__ y, uint32_t total,
               uint32_t per_row, uint32_t magic, uint32_t shift) {
  const uint32_t first = blockIdx.x * (blockDim.x * kMidUnroll) + threadIdx.x;
  flat_part<kMidUnroll, kMidLoad, (kMidStream != 0), (kShareRcp != 0)>(
      x, y, first, blockDim.x, total, per_row, magic, shift);
}

// Large: blocks in address order; the last ones leave the L2 to their output.
__global__ void __launch_bounds__(kBigThreads, 2048 / kBigThreads)
    swiglu_big(const uint4* __restrict__ x, uint4* __restrict__ y, uint32_t total,
               uint32_t per_row, uint32_t magic, uint32_t shift, uint32_t tail_start) {
  const uint32_t first = blockIdx.x * (kBigThreads * kBigUnroll) + threadIdx.x;
  if (kTailMiB == 0 || blockIdx.x < tail_start) {
    flat_part<kBigUnroll, 0, (kBigUnroll == 2), false>(x, y, first, kBigThreads, total, per_row,
                                                       magic, shift);
  } else {
    flat_part<kBigUnroll, 1, false, false>(x, y, first, kBigThreads, total, per_row, magic,
                                           shift);
  }
}

static uint32_t ceil_div(uint32_t a, uint32_t b) { return (a + b - 1) / b; }

static uint32_t sm_count() {
  int device = 0, count = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device);
  return count > 0 ? static_cast<uint32_t>(count) : 132u;
}

extern "C" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t tokens, int64_t width,
                    cudaStream_t stream) {
  if (tokens <= 0 || width <= 0) return;
  const int64_t values = tokens * width;

  if (values <= 65536) {
    const uint32_t pieces = static_cast<uint32_t>(width / 4);
    const dim3 grid(ceil_div(pieces, kTinyThreads), static_cast<uint32_t>(tokens));
    swiglu_tiny<<<grid, kTinyThreads, 0, stream>>>(reinterpret_cast<const uint2*>(x),
                                                   reinterpret_cast<uint2*>(y), pieces);
    return;
  }

  const uint4* in = reinterpret_cast<const uint4*>(x);
  uint4* out = reinterpret_cast<uint4*>(y);
  const uint32_t per_row = static_cast<uint32_t>(width / 8);

  if (values <= (1 << 20) && width >= 1024) {
    const dim3 grid(ceil_div(per_row, kSmallThreads), static_cast<uint32_t>(tokens));
    swiglu_small<<<grid, kSmallThreads, 0, stream>>>(in, out, per_row);
    return;
  }

  uint32_t shift = 0;  // ceil(log2(per_row)) - 1
  while ((uint64_t{2} << shift) < per_row) ++shift;
  const uint32_t magic =
      static_cast<uint32_t>(((uint64_t{1} << (32 + shift)) + per_row - 1) / per_row);

  if (values <= (1 << 23)) {
    static const uint32_t sms = sm_count();
    const uint32_t total = static_cast<uint32_t>(values / 8);
    const uint32_t most_threads = 2048 / kMidBlocksPerSm;
    uint32_t threads = 32 * ceil_div(total, sms * kMidBlocksPerSm * kMidUnroll * 32);
    if (threads > most_threads) threads = most_threads;
    const uint32_t blocks = ceil_div(total, threads * kMidUnroll);
    swiglu_mid<<<blocks, threads, 0, stream>>>(in, out, total, per_row, magic, shift);
    return;
  }

  constexpr uint32_t per_block = kBigThreads * kBigUnroll;
  const uint32_t tail_blocks = (static_cast<uint32_t>(kTailMiB) << 20) / (per_block * 32);
  const int64_t most = int64_t{0x7fffffff} / per_row;
  for (int64_t row = 0; row < tokens; row += most) {
    const int64_t rows = tokens - row < most ? tokens - row : most;
    const uint32_t total = static_cast<uint32_t>(rows * per_row);
    const uint32_t blocks = ceil_div(total, per_block);
    const uint32_t tail_start = blocks > tail_blocks ? blocks - tail_blocks : 0;
    swiglu_big<<<blocks, kBigThreads, 0, stream>>>(in + 2 * row * per_row, out + row * per_row,
                                                   total, per_row, magic, shift, tail_start);
  }
}
