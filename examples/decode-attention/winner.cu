// Each shape goes to the variant that was fastest on it.
//
// The variants of a family differ only in their knobs, so its source stands here once, and
// SPLICE_CHOICE lists a knob's value in each. This file includes itself for each variant.

#ifndef SPLICE_FAMILY

#ifdef __FILE_NAME__
#define SPLICE_FILE __FILE_NAME__
#else
#define SPLICE_FILE __FILE__
#endif

#define SPLICE_FAMILY 1
#define SPLICE_VARIANT variant_92
#define SPLICE_CHOICE(v92, v144) v92
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#define SPLICE_VARIANT variant_144
#define SPLICE_CHOICE(v92, v144) v144
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#undef SPLICE_FAMILY

#define SPLICE_FAMILY 2
#define SPLICE_VARIANT variant_119
#define SPLICE_CHOICE(v119) v119
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#undef SPLICE_FAMILY

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <cstdint>

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* out, int64_t batch, int64_t context, cudaStream_t stream) {
  if (batch == 1 && context == 1024) return variant_92::run(q, k, v, out, batch, context, stream);
  if (batch == 1 && context == 8192) return variant_144::run(q, k, v, out, batch, context, stream);
  if (batch == 1 && context == 65536) return variant_119::run(q, k, v, out, batch, context, stream);
  if (batch == 4 && context == 3001) return variant_144::run(q, k, v, out, batch, context, stream);
  if (batch == 8 && context == 16384) return variant_92::run(q, k, v, out, batch, context, stream);
  if (batch == 32 && context == 512) return variant_144::run(q, k, v, out, batch, context, stream);
  if (batch == 64 && context == 4096) return variant_92::run(q, k, v, out, batch, context, stream);
  return variant_144::run(q, k, v, out, batch, context, stream);
}

#elif SPLICE_FAMILY == 1  // variant_92, variant_144

// Flash decoding in one launch. A (batch, kv head) pair is split over 2^ls blocks, and each warp
// streams tiles of 16 keys for the four query heads of the pair.
//
// Fragment layout, with g = lane / 4 and t = lane % 4:
//   K, V:   a lane holds 16 bytes of key g / 2, from half g % 2 of a 128-byte line.
//   Q, out: a lane holds 8 dimensions of head g % 4, from half g / 4 of a 128-byte line.
// So every quarter warp reads one whole line, and no staging is needed.

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <cstdint>
#include <cmath>

namespace SPLICE_VARIANT {

constexpr int kWarpsPerSm = 8;  // chosen from 8 16
constexpr int kStages = SPLICE_CHOICE(3, 1);       // chosen from 0 1 2 3
constexpr int kBlocksPerSm = SPLICE_CHOICE(2, 1);  // chosen from 1 2
constexpr int kMaxCluster = 16;   // chosen from 1 4 16
constexpr int kTinyWarps = SPLICE_CHOICE(8, 4);    // chosen from 4 8
constexpr int kEvictFirst = SPLICE_CHOICE(0, 1);   // chosen from 0 1
// given kWarpsPerSm * kStages <= 24

constexpr int kMaxMailBlocks = 512;
constexpr int kSingle = 0;
constexpr int kViaCluster = 1;
constexpr int kViaMail = 2;
constexpr float kScale = 0.08838834764831845f * 1.4426950408889634f;
constexpr float kLowest = -1e30f;

// Zero between calls: the reader clears every slot that it has taken.
__device__ uint4 mailbox[kMaxMailBlocks * 128 * 2];

__device__ __forceinline__ float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__device__ __forceinline__ uint32_t shared_address(const void* p) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(p));
}

__device__ __forceinline__ uint32_t peer_address(uint32_t address, uint32_t rank) {
  uint32_t r;
  asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(r) : "r"(address), "r"(rank));
  return r;
}

__device__ __forceinline__ void mma_bf16(float (&c)[4], uint32_t a0, uint32_t a1, uint32_t a2,
                                         uint32_t a3, uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
      "{%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ __forceinline__ uint32_t transpose8(uint32_t x) {
  uint32_t y;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(y) : "r"(x));
  return y;
}

__device__ __forceinline__ void load_tile(uint4 (&r)[8], const uint4* p, uint64_t policy) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const uint4* at = p + (i >> 1) * 64 + (i & 1) * 8;
    if constexpr (kEvictFirst != 0) {
      asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                   : "=r"(r[i].x), "=r"(r[i].y), "=r"(r[i].z), "=r"(r[i].w)
                   : "l"(at), "l"(policy));
    } else {
      asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                   : "=r"(r[i].x), "=r"(r[i].y), "=r"(r[i].z), "=r"(r[i].w)
                   : "l"(at));
    }
  }
}

__device__ __forceinline__ void bar_init(uint32_t bar) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(bar) : "memory");
}

__device__ __forceinline__ void bar_expect(uint32_t bar, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}

__device__ __forceinline__ void bar_wait(uint32_t bar, uint32_t phase) {
  uint32_t done;
  do {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
        "selp.u32 %0, 1, 0, p;\n"
        "}\n"
        : "=r"(done)
        : "r"(bar), "r"(phase)
        : "memory");
  } while (!done);
}

__device__ __forceinline__ void bulk_copy(uint32_t to, const uint4* from, uint32_t bar,
                                          uint64_t policy) {
  const uint32_t bytes = 4096;
  if constexpr (kEvictFirst != 0) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
        "[%0], [%1], %2, [%3], %4;" ::"r"(to),
        "l"(from), "r"(bytes), "r"(bar), "l"(policy)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(to),
        "l"(from), "r"(bytes), "r"(bar)
        : "memory");
  }
}

__device__ __forceinline__ void fetch_tile(uint32_t to, const uint4* kp, const uint4* vp, int key,
                                           uint32_t bar, uint64_t policy) {
  bar_expect(bar, 8192);
  bulk_copy(to, kp + static_cast<size_t>(key) * 16, bar, policy);
  bulk_copy(to + 4096, vp + static_cast<size_t>(key) * 16, bar, policy);
}

__device__ __forceinline__ void mail_store(uint4* p, uint32_t a, uint32_t b, uint32_t c,
                                           uint32_t d) {
  asm volatile("st.volatile.global.v4.u32 [%0], {%1,%2,%3,%4};" ::"l"(p), "r"(a), "r"(b), "r"(c),
               "r"(d)
               : "memory");
}

__device__ __forceinline__ uint4 mail_load(const uint4* p) {
  uint4 r;
  asm volatile("ld.volatile.global.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
               : "l"(p)
               : "memory");
  return r;
}

// s[i] is this lane's half of the score of key 4 * i + t for head g % 4.
__device__ __forceinline__ void half_scores(float (&s)[4], const uint32_t (&qr)[8],
                                            const uint4 (&kr)[8], bool upper) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    float a[4] = {0.f, 0.f, 0.f, 0.f};
    float b[4] = {0.f, 0.f, 0.f, 0.f};
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const uint4 x = kr[2 * i + j];
      mma_bf16(a, qr[4 * j], qr[4 * j + 2], qr[4 * j + 1], qr[4 * j + 3], x.x, x.y);
      mma_bf16(b, qr[4 * j], qr[4 * j + 2], qr[4 * j + 1], qr[4 * j + 3], x.z, x.w);
    }
    s[i] = upper ? a[1] + b[3] : a[0] + b[2];
  }
}

// The first `skip` keys of the tile belong to the tile before it.
__device__ __forceinline__ void accumulate(float (&o)[4][4], float& m, float& l, float (&s)[4],
                                           const uint4 (&vr)[8], int skip, int t, bool upper) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float whole = (s[i] + __shfl_xor_sync(~0u, s[i], 16)) * kScale;
    s[i] = 4 * i + t < skip ? -INFINITY : whole;
  }
  float peak = fmaxf(fmaxf(s[0], s[1]), fmaxf(s[2], s[3]));
  peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
  peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
  peak = fmaxf(peak, m);
  const float fade = fast_exp2(m - peak);
  m = peak;
  l *= fade;
#pragma unroll
  for (int a = 0; a < 4; ++a) {
#pragma unroll
    for (int b = 0; b < 4; ++b) o[a][b] *= fade;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint32_t low = __bfloat16_as_ushort(__float2bfloat16_rn(fast_exp2(s[i] - peak)));
    const uint32_t high = low << 16;
    l += __uint_as_float(high);
    const uint32_t p = upper ? high : low;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const uint4 x = vr[2 * i + j];
      const uint32_t b0 = transpose8(x.x);
      const uint32_t b1 = transpose8(x.y);
      const uint32_t b2 = transpose8(x.z);
      const uint32_t b3 = transpose8(x.w);
      mma_bf16(o[2 * j], p, 0u, 0u, p, b0, b1);
      mma_bf16(o[2 * j + 1], p, 0u, 0u, p, b2, b3);
    }
  }
}

__device__ __forceinline__ void store_out(__nv_bfloat16* at, float4 sum, float total) {
  const float inverse = __fdividef(1.f, total);
  const __nv_bfloat162 a = __floats2bfloat162_rn(sum.x * inverse, sum.y * inverse);
  const __nv_bfloat162 b = __floats2bfloat162_rn(sum.z * inverse, sum.w * inverse);
  uint2 r;
  r.x = *reinterpret_cast<const uint32_t*>(&a);
  r.y = *reinterpret_cast<const uint32_t*>(&b);
  *reinterpret_cast<uint2*>(at) = r;
}

template <int W, int ST, int MODE>
__global__ void __launch_bounds__(W * 32, 16 / W)
    attend(const __nv_bfloat16* __restrict__ q, const __nv_bfloat16* __restrict__ k,
           const __nv_bfloat16* __restrict__ v, __nv_bfloat16* __restrict__ out, int context,
           int ls) {
  extern __shared__ __align__(128) uint4 ring[];
  __shared__ float4 warp_sums[W][4][33];
  __shared__ float2 warp_stats[4][W];
  __shared__ float4 in_sums[128];
  __shared__ float2 in_stats[128];
  __shared__ uint64_t in_bar;
  __shared__ uint64_t ring_bars[W * (ST > 0 ? ST : 1)];

  const int tid = threadIdx.x;
  const int lane = tid & 31;
  const int warp = __shfl_sync(~0u, tid >> 5, 0);
  const int t = lane & 3;
  const int head = (lane >> 2) & 3;
  const int side = lane >> 4;
  const bool upper = side != 0;
  const int splits = 1 << ls;
  const int pair = blockIdx.x >> ls;
  const int rank = blockIdx.x & (splits - 1);
  const int tiles = (context + 15) >> 4;
  const int stride = W << ls;
  const int last = context - 16;  // a ragged last tile is moved back to start here
  const int lane_at = (lane >> 3) * 16 + (lane & 7);
  int tile = rank * W + warp;

  uint64_t policy = 0;
  if constexpr (kEvictFirst != 0) {
    asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  }

  const size_t base = static_cast<size_t>(pair) * context * 16 + (ST == 0 ? lane_at : 0);
  const uint4* kp = reinterpret_cast<const uint4*>(k) + base;
  const uint4* vp = reinterpret_cast<const uint4*>(v) + base;

  uint32_t qr[8];
  {
    const uint32_t* qp = reinterpret_cast<const uint32_t*>(q) + static_cast<size_t>(pair) * 256 +
                         head * 64 + side * 16 + t * 4;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(qr[i]) : "l"(qp + (i >> 2) * 32 + (i & 3)));
    }
  }

  uint4 kr[8], vr[8];
  if constexpr (ST == 0) {
    // A warp with no tile reads the last one, and does not use it.
    const size_t at = static_cast<size_t>(min(tile * 16, last)) * 16;
    load_tile(kr, kp + at, policy);
    load_tile(vr, vp + at, policy);
  } else {
    if (lane == 0) {
#pragma unroll
      for (int s = 0; s < ST; ++s) bar_init(shared_address(&ring_bars[warp * ST + s]));
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#pragma unroll
      for (int s = 0; s < ST; ++s) {
        const int ahead = tile + s * stride;
        if (ahead < tiles) {
          fetch_tile(shared_address(ring + (warp * ST + s) * 512), kp, vp, min(ahead * 16, last),
                     shared_address(&ring_bars[warp * ST + s]), policy);
        }
      }
    }
    __syncwarp();
  }

  if constexpr (MODE == kViaCluster) {
    if (tid == 0) {
      bar_init(shared_address(&in_bar));
      bar_expect(shared_address(&in_bar), 128 * 24);
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
  if constexpr (MODE == kViaMail) {
    if (tid < 128) {
      const uint4* mine = mailbox + (blockIdx.x * 128 + tid) * 2;
      asm volatile("prefetch.global.L2 [%0];" ::"l"(mine));
    }
  }

  float o[4][4];
#pragma unroll
  for (int a = 0; a < 4; ++a) {
#pragma unroll
    for (int b = 0; b < 4; ++b) o[a][b] = 0.f;
  }
  float m = kLowest, l = 0.f;

  if constexpr (ST == 0) {
    if (tile < tiles) {
#pragma unroll 1
      while (true) {
        const int skip = tile * 16 - last;
        tile += stride;
        const bool more = tile < tiles;
        const size_t at = static_cast<size_t>(min(tile * 16, last)) * 16;
        float s[4];
        half_scores(s, qr, kr, upper);
        if (more) load_tile(kr, kp + at, policy);
        accumulate(o, m, l, s, vr, skip, t, upper);
        if (!more) break;
        load_tile(vr, vp + at, policy);
      }
    }
  } else {
    int stage = 0;
    uint32_t phase = 0;
#pragma unroll 1
    for (; tile < tiles; tile += stride) {
      const uint4* buffer = ring + (warp * ST + stage) * 512;
      const uint32_t bar = shared_address(&ring_bars[warp * ST + stage]);
      bar_wait(bar, phase);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < 8; ++i) kr[i] = buffer[lane_at + (i >> 1) * 64 + (i & 1) * 8];
      float s[4];
      half_scores(s, qr, kr, upper);
#pragma unroll
      for (int i = 0; i < 8; ++i) vr[i] = buffer[256 + lane_at + (i >> 1) * 64 + (i & 1) * 8];
      accumulate(o, m, l, s, vr, tile * 16 - last, t, upper);
      __syncwarp();
      const int ahead = tile + ST * stride;
      if (lane == 0 && ahead < tiles) {
        fetch_tile(shared_address(buffer), kp, vp, min(ahead * 16, last), bar, policy);
      }
      if (++stage == ST) {
        stage = 0;
        phase ^= 1;
      }
    }
  }

  // Merge the warps of the block.
  l += __shfl_xor_sync(~0u, l, 1);
  l += __shfl_xor_sync(~0u, l, 2);
#pragma unroll
  for (int a = 0; a < 4; ++a) {
    warp_sums[warp][head][(a >> 1) * 16 + side * 8 + t * 2 + (a & 1)] =
        make_float4(o[a][0], o[a][1], o[a][2], o[a][3]);
  }
  if (t == 0 && !upper) warp_stats[head][warp] = make_float2(m, l);
  if constexpr (MODE == kViaCluster) {
    __syncwarp();
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }
  __syncthreads();
  if (warp >= 4) return;

  // From here on, a thread holds four dimensions of head `warp`.
  float peak = kLowest;
#pragma unroll
  for (int w = 0; w < W; ++w) peak = fmaxf(peak, warp_stats[warp][w].x);
  float4 sum = make_float4(0.f, 0.f, 0.f, 0.f);
  float total = 0.f;
#pragma unroll
  for (int w = 0; w < W; ++w) {
    const float2 stats = warp_stats[warp][w];
    const float4 x = warp_sums[w][warp][lane];
    const float weight = fast_exp2(stats.x - peak);
    total += weight * stats.y;
    sum.x += weight * x.x;
    sum.y += weight * x.y;
    sum.z += weight * x.z;
    sum.w += weight * x.w;
  }

  __nv_bfloat16* row = out + static_cast<size_t>(pair) * 512;
  if constexpr (MODE == kSingle) {
    store_out(row + tid * 4, sum, total);
  } else {
    // Each block owns a slice of the output, and receives that slice from all the splits.
    const int per = 128 >> ls;
    const int owner = tid >> (7 - ls);
    const int slot = ((tid & (per - 1)) << ls) + rank;
    if constexpr (MODE == kViaCluster) {
      const uint32_t bar = peer_address(shared_address(&in_bar), owner);
      const uint32_t to_sum = peer_address(shared_address(&in_sums[slot]), owner);
      const uint32_t to_stats = peer_address(shared_address(&in_stats[slot]), owner);
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1,%2,%3,%4}, "
          "[%5];" ::"r"(to_sum),
          "r"(__float_as_uint(sum.x)), "r"(__float_as_uint(sum.y)), "r"(__float_as_uint(sum.z)),
          "r"(__float_as_uint(sum.w)), "r"(bar)
          : "memory");
      asm volatile(
          "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1,%2}, [%3];" ::
              "r"(to_stats),
          "r"(__float_as_uint(peak)), "r"(__float_as_uint(total)), "r"(bar)
          : "memory");
      bar_wait(shared_address(&in_bar), 0);
      sum = in_sums[tid];
      const float2 stats = in_stats[tid];
      peak = stats.x;
      total = stats.y;
    } else {
      // Every 16-byte word carries its own tag, so no fence is needed. All blocks are resident.
      uint4* to = mailbox + (((pair << ls) + owner) * 128 + slot) * 2;
      mail_store(to, __float_as_uint(sum.x), __float_as_uint(sum.y), __float_as_uint(sum.z), 1u);
      mail_store(to + 1, __float_as_uint(sum.w), __float_as_uint(peak), __float_as_uint(total), 1u);
      __syncwarp();
      uint4* mine = mailbox + (blockIdx.x * 128 + tid) * 2;
      uint4 a, b;
      do {
        a = mail_load(mine);
        b = mail_load(mine + 1);
      } while (a.w != 1u || b.w != 1u);
      __syncwarp();
      mail_store(mine, 0u, 0u, 0u, 0u);
      mail_store(mine + 1, 0u, 0u, 0u, 0u);
      sum = make_float4(__uint_as_float(a.x), __uint_as_float(a.y), __uint_as_float(a.z),
                        __uint_as_float(b.x));
      peak = __uint_as_float(b.y);
      total = __uint_as_float(b.z);
    }
    __syncwarp();
    float largest = peak;
#pragma unroll 1
    for (int step = 1; step < splits; step <<= 1) {
      largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
    }
    const float weight = fast_exp2(peak - largest);
    sum.x *= weight;
    sum.y *= weight;
    sum.z *= weight;
    sum.w *= weight;
    total *= weight;
#pragma unroll 1
    for (int step = 1; step < splits; step <<= 1) {
      sum.x += __shfl_xor_sync(~0u, sum.x, step);
      sum.y += __shfl_xor_sync(~0u, sum.y, step);
      sum.z += __shfl_xor_sync(~0u, sum.z, step);
      sum.w += __shfl_xor_sync(~0u, sum.w, step);
      total += __shfl_xor_sync(~0u, total, step);
    }
    if ((tid & (splits - 1)) == 0) store_out(row + (rank * per + (tid >> ls)) * 4, sum, total);
  }
}

// Contexts shorter than one tile: a warp for each query head.
__global__ void attend_short(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                             __nv_bfloat16* out, int context) {
  const size_t head = static_cast<size_t>(blockIdx.x) * 128 + 4 * threadIdx.x;
  float peak = kLowest, total = 0.f, sum[4] = {0.f, 0.f, 0.f, 0.f};
  for (int key = 0; key < context; ++key) {
    const size_t at = (static_cast<size_t>(blockIdx.x / 4) * context + key) * 128 + 4 * threadIdx.x;
    float score = 0.f;
    for (int i = 0; i < 4; ++i) score += __bfloat162float(q[head + i]) * __bfloat162float(k[at + i]);
    for (int step = 16; step > 0; step /= 2) score += __shfl_xor_sync(~0u, score, step);
    score *= kScale;
    const float next = fmaxf(peak, score);
    const float fade = fast_exp2(peak - next);
    const float share = fast_exp2(score - next);
    peak = next;
    total = total * fade + share;
    for (int i = 0; i < 4; ++i) sum[i] = sum[i] * fade + share * __bfloat162float(v[at + i]);
  }
  store_out(out + head, make_float4(sum[0], sum[1], sum[2], sum[3]), total);
}

template <int W, int ST>
static void launch(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                   __nv_bfloat16* out, int pairs, int context, int ls, int max_cluster, int sms,
                   cudaStream_t stream) {
  constexpr int bytes = W * ST * 8192;
  using Kernel = void (*)(const __nv_bfloat16*, const __nv_bfloat16*, const __nv_bfloat16*,
                          __nv_bfloat16*, int, int);
  const Kernel single = attend<W, ST, kSingle>;
  const Kernel clustered = attend<W, ST, kViaCluster>;
  const Kernel mailed = attend<W, ST, kViaMail>;

  static bool ready = false;
  static int resident = 0;
  static int clusters[6] = {-1, -1, -1, -1, -1, -1};
  if (!ready) {
    if (bytes > 0) {
      cudaFuncSetAttribute(single, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
      cudaFuncSetAttribute(clustered, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
      cudaFuncSetAttribute(mailed, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    }
    cudaFuncSetAttribute(clustered, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    int per_sm = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, mailed, W * 32, bytes);
    resident = per_sm * sms < kMaxMailBlocks ? per_sm * sms : kMaxMailBlocks;
    cudaGetLastError();
    ready = true;
  }

  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(pairs << ls);
  config.blockDim = dim3(W * 32);
  config.dynamicSmemBytes = bytes;
  config.stream = stream;

  cudaLaunchAttribute attribute = {};
  if (ls > 0 && (1 << ls) <= max_cluster) {
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim.x = 1 << ls;
    attribute.val.clusterDim.y = 1;
    attribute.val.clusterDim.z = 1;
    config.attrs = &attribute;
    config.numAttrs = 1;
    if (clusters[ls] < 0) {
      int count = 0;
      if (cudaOccupancyMaxActiveClusters(&count, clustered, &config) != cudaSuccess) {
        count = 0;
        cudaGetLastError();
      }
      clusters[ls] = count;
    }
    if (clusters[ls] >= pairs) {  // clusters only if they all fit in one wave
      cudaLaunchKernelEx(&config, clustered, q, k, v, out, context, ls);
      return;
    }
    config.attrs = nullptr;
    config.numAttrs = 0;
  }

  while (ls > 0 && (pairs << ls) > resident) --ls;
  config.gridDim = dim3(pairs << ls);
  const Kernel chosen = ls > 0 ? mailed : single;
  cudaLaunchKernelEx(&config, chosen, q, k, v, out, context, ls);
}

void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* out, int64_t batch, int64_t context, cudaStream_t stream) {
  if (batch <= 0) return;
  static int sms = 0;
  if (sms == 0) {
    int device = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device);
  }
  const int pairs = static_cast<int>(batch) * 8;
  const int length = static_cast<int>(context);
  if (length < 16) {
    attend_short<<<pairs * 4, 32, 0, stream>>>(q, k, v, out, length);
    return;
  }
  const int tiles = (length + 15) / 16;

  int ls = 0;
  if (static_cast<int64_t>(pairs) * tiles <= 1024) {
    // Tiny: about one tile for each warp, with every load issued at the top.
    while (ls < 4 && (kTinyWarps << (ls + 1)) <= tiles && (pairs << (ls + 1)) <= sms) ++ls;
    launch<kTinyWarps, 0>(q, k, v, out, pairs, length, ls, kMaxCluster == 1 ? 1 : 16, sms, stream);
    return;
  }

  while (ls < 5 && (4 << (ls + 1)) <= tiles && (pairs << (ls + 1)) <= sms * kBlocksPerSm) ++ls;
  const int blocks_per_sm = ((pairs << ls) + sms - 1) / sms;
  const int warps = kWarpsPerSm / blocks_per_sm;
  if (warps >= 16) {
    launch<kWarpsPerSm, kStages>(q, k, v, out, pairs, length, ls, kMaxCluster, sms, stream);
  } else if (warps >= 8) {
    launch<8, kStages>(q, k, v, out, pairs, length, ls, kMaxCluster, sms, stream);
  } else {
    launch<4, kStages>(q, k, v, out, pairs, length, ls, kMaxCluster, sms, stream);
  }
}

}  // namespace SPLICE_VARIANT

#elif SPLICE_FAMILY == 2  // variant_119

// Split-KV decode attention. Each warp streams tiles of keys from global memory into registers
// and keeps a running softmax for the four query heads of one KV head.

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <cstdint>
#include <cmath>

namespace SPLICE_VARIANT {

// Split shapes. 0: 128 blocks of 16 warps, 1: 128 blocks of 8 warps, 2: 256 blocks of 8 warps.
constexpr int kSplitShape = 0;  // chosen from 0 1 2
// Warps per block when there are enough KV heads to need no split.
constexpr int kManyWarps = 4;  // chosen from 4 8 16
// Groups of four keys in a warp's tile.
constexpr int kGroups = 2;  // chosen from 2 4
// 0: plain, 1: evict first, 2: evict first and 256-byte prefetch, 3: 256-byte prefetch.
constexpr int kHint = 0;  // chosen from 0 1 2 3
// Up to this many splits merge within a cluster, and more merge through L2.
constexpr int kClusterMax = 4;  // chosen from 0 2 4 16
// Tiny problems. 0: 16 splits through L2, 1: cluster of 16, 2: cluster of 8.
constexpr int kTinyMode = 2;  // chosen from 0 1 2

constexpr int kItems = 256;  // pairs of outputs for one KV head
constexpr int kMaxSplitBlocks = 256;
constexpr int kDirect = 0;
constexpr int kViaCluster = 1;
constexpr int kViaMailbox = 2;
constexpr unsigned kFull = 0xffffffffu;
constexpr unsigned kEmpty = 0xffffffffu;  // a NaN that arithmetic never produces

__device__ __forceinline__ uint4 load_stream(const uint4* p, uint64_t policy) {
  uint4 r;
  if constexpr (kHint == 0) {
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                 : "l"(p));
  } else if constexpr (kHint == 1) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                 : "l"(p), "l"(policy));
  } else if constexpr (kHint == 2) {
    asm volatile(
        "ld.global.nc.L1::no_allocate.L2::cache_hint.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
        : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
        : "l"(p), "l"(policy));
  } else {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                 : "l"(p));
  }
  return r;
}

// Each quarter-warp reads one whole 128-byte line. Rows past the end repeat the last row.
template <int G>
__device__ __forceinline__ void load_tile(uint4 (&r)[G][2], const uint4* base, int row, int last,
                                          uint64_t policy) {
#pragma unroll
  for (int i = 0; i < G; ++i) {
    const uint4* p = base + (size_t)(unsigned)min(row + 4 * i, last) * 16;
    r[i][0] = load_stream(p, policy);
    r[i][1] = load_stream(p + 8, policy);
  }
}

__device__ __forceinline__ void mma16816(float (&d)[4], unsigned a0, unsigned a1, unsigned a2,
                                         unsigned a3, unsigned b0, unsigned b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
      "{%8,%9}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ __forceinline__ float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__device__ __forceinline__ unsigned shared_address(const void* p) {
  return (unsigned)__cvta_generic_to_shared(p);
}

__device__ __forceinline__ unsigned remote_address(unsigned address, unsigned rank) {
  unsigned r;
  asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(r) : "r"(address), "r"(rank));
  return r;
}

__device__ __forceinline__ void store_mail(uint4* p, unsigned a, unsigned b, unsigned c,
                                           unsigned d) {
  asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1,%2,%3,%4};" ::"l"(p), "r"(a), "r"(b),
               "r"(c), "r"(d)
               : "memory");
}

// Merges the warps of a block for one pair of outputs: (sum 0, sum 1, peak, total).
template <int W>
__device__ __forceinline__ float4 merge_warps(const float* sums, const float2* stats, int item) {
  const int head = item >> 6;
  const int dim = (item & 63) * 2;
  float2 each[W];
  float peak = -1e30f;
#pragma unroll
  for (int w = 0; w < W; ++w) {
    each[w] = stats[head * W + w];
    peak = fmaxf(peak, each[w].x);
  }
  float a = 0.f, b = 0.f, total = 0.f;
#pragma unroll
  for (int w = 0; w < W; ++w) {
    const float weight = fast_exp2(each[w].x - peak);
    const float2 o = *reinterpret_cast<const float2*>(sums + (w * 4 + head) * 132 + dim);
    a = fmaf(weight, o.x, a);
    b = fmaf(weight, o.y, b);
    total = fmaf(weight, each[w].y, total);
  }
  return make_float4(a, b, peak, total);
}

template <int W, int G, int Mode>
__global__ void __launch_bounds__(W * 32, 16 / W)
    attend(const uint4* __restrict__ q, const uint4* __restrict__ k, const uint4* __restrict__ v,
           __nv_bfloat162* __restrict__ out, uint4* mail, int context, int log_splits) {
  __shared__ __align__(16) float sums[W * 4 * 132];
  __shared__ __align__(16) float2 stats[4 * W];
  __shared__ uint4 inbox[Mode == kViaCluster ? kItems : 1];
  __shared__ __align__(8) unsigned long long arrived;

  const int tid = threadIdx.x;
  const int warp = tid >> 5;
  const int lane = tid & 31;
  const int g = lane >> 2;
  const int t = lane & 3;
  const int quarter = lane >> 3;
  const int ls = Mode == kDirect ? 0 : log_splits;
  const int splits = 1 << ls;
  const int pair = blockIdx.x >> ls;
  const int split = blockIdx.x & (splits - 1);
  const int last = context - 1;
  const int stride = (W * 4 * G) << ls;
  int key = (split * W + warp) * (4 * G);

  uint64_t policy = 0;
  if constexpr (kHint == 1 || kHint == 2) {
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  }

  const size_t origin = (size_t)pair * (size_t)context * 16 + (lane & 7);
  const uint4* kp = k + origin;
  const uint4* vp = v + origin;
  const uint4* qp = q + (size_t)pair * 64 + quarter * 16 + (lane & 7);

  const uint4 q0 = __ldg(qp);
  const uint4 q1 = __ldg(qp + 8);
  uint4 kr[G][2], vr[G][2];
  load_tile<G>(kr, kp, key + quarter, last, policy);
  load_tile<G>(vr, vp, key + quarter, last, policy);

  if constexpr (Mode == kViaCluster) {
    if (tid == 0) {
      const unsigned bar = shared_address(&arrived);
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(bar) : "memory");
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar),
                   "r"(kItems * 16)
                   : "memory");
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
  if constexpr (Mode == kViaMailbox) {
    // Bring this block's mailbox into L2, so that polling it does not wait for DRAM.
    if (tid < kItems / 2) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(mail + (size_t)blockIdx.x * kItems + 2 * tid));
    }
  }

  constexpr float kScale = 0.08838834764831845f * 1.4426950408889634f;
  const bool odd = (g & 1) != 0;
  const int shift = odd ? 16 : 0;
  const int from = t * 8 + g;

  // peak and total belong to head `quarter`. acc[2 * h + s] is head t, dims 64 h + 8 g + 4 s on.
  float peak = -1e30f, total = 0.f;
  float acc[4][4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
#pragma unroll
    for (int j = 0; j < 4; ++j) acc[i][j] = 0.f;
  }

#pragma unroll 1
  while (key < context) {
    const int next = key + stride;

    // Rows are (head, half of a line) and columns are (key, half of a line).
    float s[G];
#pragma unroll
    for (int i = 0; i < G; ++i) {
      float d1[4] = {0.f, 0.f, 0.f, 0.f};
      float d2[4] = {0.f, 0.f, 0.f, 0.f};
      mma16816(d1, q0.x, q0.z, q0.y, q0.w, kr[i][0].x, kr[i][0].y);
      mma16816(d2, q0.x, q0.z, q0.y, q0.w, kr[i][0].z, kr[i][0].w);
      mma16816(d1, q1.x, q1.z, q1.y, q1.w, kr[i][1].x, kr[i][1].y);
      mma16816(d2, q1.x, q1.z, q1.y, q1.w, kr[i][1].z, kr[i][1].w);
      s[i] = odd ? d1[1] + d2[3] : d1[0] + d2[2];
    }
    if (next < context) load_tile<G>(kr, kp, next + quarter, last, policy);

    float top = peak;
#pragma unroll
    for (int i = 0; i < G; ++i) {
      const float whole = (s[i] + __shfl_xor_sync(kFull, s[i], 4)) * kScale;
      s[i] = key + 4 * i + t < context ? whole : -1e30f;
      top = fmaxf(top, s[i]);
    }
    top = fmaxf(top, __shfl_xor_sync(kFull, top, 1));
    top = fmaxf(top, __shfl_xor_sync(kFull, top, 2));
    const float fade = fast_exp2(peak - top);
    peak = top;
    total *= fade;
    unsigned p[G];
#pragma unroll
    for (int i = 0; i < G; ++i) {
      const unsigned bits = __bfloat16_as_ushort(__float2bfloat16_rn(fast_exp2(s[i] - top)));
      total += __uint_as_float(bits << 16);
      p[i] = bits << shift;
    }
    const float acc_fade = __shfl_sync(kFull, fade, from);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int j = 0; j < 4; ++j) acc[i][j] *= acc_fade;
    }

    // Rows are pairs of dims, the inner index is (key, parity) and columns are (head, parity).
#pragma unroll
    for (int i = 0; i < G; i += 2) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const unsigned a0 = __shfl_sync(kFull, vr[i][h].x, from);
        const unsigned a1 = __shfl_sync(kFull, vr[i][h].y, from);
        const unsigned a2 = __shfl_sync(kFull, vr[i + 1][h].x, from);
        const unsigned a3 = __shfl_sync(kFull, vr[i + 1][h].y, from);
        const unsigned c0 = __shfl_sync(kFull, vr[i][h].z, from);
        const unsigned c1 = __shfl_sync(kFull, vr[i][h].w, from);
        const unsigned c2 = __shfl_sync(kFull, vr[i + 1][h].z, from);
        const unsigned c3 = __shfl_sync(kFull, vr[i + 1][h].w, from);
        mma16816(acc[2 * h], a0, a1, a2, a3, p[i], p[i + 1]);
        mma16816(acc[2 * h + 1], c0, c1, c2, c3, p[i], p[i + 1]);
      }
    }
    if (next < context) load_tile<G>(vr, vp, next + quarter, last, policy);
    key = next;
  }

  total += __shfl_xor_sync(kFull, total, 1);
  total += __shfl_xor_sync(kFull, total, 2);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    *reinterpret_cast<float4*>(sums + (warp * 4 + t) * 132 + 64 * (i >> 1) + 8 * g + 4 * (i & 1)) =
        make_float4(acc[i][0], acc[i][1], acc[i][2], acc[i][3]);
  }
  if ((lane & 7) == 0) stats[quarter * W + warp] = make_float2(peak, total);
  if constexpr (Mode == kViaCluster) {
    __syncwarp();
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }
  __syncthreads();

  if constexpr (Mode == kDirect) {
#pragma unroll 1
    for (int item = tid; item < kItems; item += W * 32) {
      const float4 r = merge_warps<W>(sums, stats, item);
      const float inverse = __fdividef(1.f, r.w);
      out[(size_t)pair * kItems + item] = __floats2bfloat162_rn(r.x * inverse, r.y * inverse);
    }
  } else {
    if (tid < kItems) {
      // Every block of the group finishes an equal share of the outputs.
      const float4 r = merge_warps<W>(sums, stats, tid);
      const int log_share = 8 - ls;
      const int owner = tid >> log_share;
      const int send_slot = (split << log_share) + (tid & ((1 << log_share) - 1));
      const int source = tid & (splits - 1);
      const int element = tid >> ls;
      const int read_slot = (source << log_share) + element;
      uint4 got;
      if constexpr (Mode == kViaCluster) {
        const unsigned bar = shared_address(&arrived);
        const unsigned there = remote_address(shared_address(inbox) + 16 * send_slot, owner);
        const unsigned their_bar = remote_address(bar, owner);
        asm volatile(
            "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], "
            "{%1, %2, %3, %4}, [%5];" ::"r"(there),
            "r"(__float_as_uint(r.x)), "r"(__float_as_uint(r.y)), "r"(__float_as_uint(r.z)),
            "r"(__float_as_uint(r.w)), "r"(their_bar)
            : "memory");
        unsigned done;
        do {
          asm volatile(
              "{\n"
              ".reg .pred ready;\n"
              "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 ready, [%1], %2;\n"
              "selp.u32 %0, 1, 0, ready;\n"
              "}\n"
              : "=r"(done)
              : "r"(bar), "r"(0)
              : "memory");
        } while (!done);
        got = inbox[read_slot];
      } else {
        // All blocks are resident. The data is its own flag, and its one reader empties it again.
        store_mail(mail + (size_t)((pair << ls) + owner) * kItems + send_slot, __float_as_uint(r.x),
                   __float_as_uint(r.y), __float_as_uint(r.z), __float_as_uint(r.w));
        uint4* slot = mail + (size_t)blockIdx.x * kItems + read_slot;
        bool missing;
        do {
          asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
                       : "=r"(got.x), "=r"(got.y), "=r"(got.z), "=r"(got.w)
                       : "l"(slot)
                       : "memory");
          missing = got.x == kEmpty || got.y == kEmpty || got.z == kEmpty || got.w == kEmpty;
        } while (__any_sync(kFull, missing));
        store_mail(slot, kEmpty, kEmpty, kEmpty, kEmpty);
      }

      const float mine = __uint_as_float(got.z);
      float top = mine;
#pragma unroll 1
      for (int step = 1; step < splits; step *= 2) {
        top = fmaxf(top, __shfl_xor_sync(kFull, top, step));
      }
      const float weight = fast_exp2(mine - top);
      float a = weight * __uint_as_float(got.x);
      float b = weight * __uint_as_float(got.y);
      float below = weight * __uint_as_float(got.w);
#pragma unroll 1
      for (int step = 1; step < splits; step *= 2) {
        a += __shfl_xor_sync(kFull, a, step);
        b += __shfl_xor_sync(kFull, b, step);
        below += __shfl_xor_sync(kFull, below, step);
      }
      if (source == 0) {
        const float inverse = __fdividef(1.f, below);
        out[(size_t)pair * kItems + (split << log_share) + element] =
            __floats2bfloat162_rn(a * inverse, b * inverse);
      }
    }
  }
}

struct Problem {
  const uint4* q;
  const uint4* k;
  const uint4* v;
  __nv_bfloat162* out;
  uint4* mail;
  int pairs;
  int context;
  cudaStream_t stream;
};

template <int W, int G>
static void launch_direct(const Problem& p) {
  attend<W, G, kDirect><<<p.pairs, W * 32, 0, p.stream>>>(p.q, p.k, p.v, p.out, p.mail, p.context, 0);
}

template <int W, int G>
static void launch_split(const Problem& p, int max_blocks, int max_splits, int cluster_max) {
  int ls = 0;
  while ((2 << ls) <= max_splits && p.pairs * (2 << ls) <= max_blocks &&
         ((W * 4 * G) << ls) < p.context) {
    ++ls;
  }
  if (ls == 0) {
    launch_direct<kManyWarps, kGroups>(p);
    return;
  }
  const int splits = 1 << ls;
  const int blocks = p.pairs * splits;
  if (splits <= cluster_max) {
    void (*kernel)(const uint4*, const uint4*, const uint4*, __nv_bfloat162*, uint4*, int, int) =
        attend<W, G, kViaCluster>;
    static bool prepared = false;
    if (!prepared) {
      cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
      prepared = true;
    }
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim.x = splits;
    attribute.val.clusterDim.y = 1;
    attribute.val.clusterDim.z = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks);
    config.blockDim = dim3(W * 32);
    config.dynamicSmemBytes = 0;
    config.stream = p.stream;
    config.attrs = &attribute;
    config.numAttrs = 1;
    if (cudaLaunchKernelEx(&config, kernel, p.q, p.k, p.v, p.out, p.mail, p.context, ls) ==
        cudaSuccess) {
      return;
    }
    cudaGetLastError();
  }
  attend<W, G, kViaMailbox><<<blocks, W * 32, 0, p.stream>>>(p.q, p.k, p.v, p.out, p.mail, p.context, ls);
}

void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* out, int64_t batch, int64_t context, cudaStream_t stream) {
  if (batch <= 0 || context <= 0) return;
  static uint4* mail = nullptr;
  if (mail == nullptr) {
    const size_t bytes = (size_t)kMaxSplitBlocks * kItems * sizeof(uint4);
    cudaMalloc(reinterpret_cast<void**>(&mail), bytes);
    cudaMemsetAsync(mail, 0xff, bytes, stream);
  }

  Problem p;
  p.q = reinterpret_cast<const uint4*>(q);
  p.k = reinterpret_cast<const uint4*>(k);
  p.v = reinterpret_cast<const uint4*>(v);
  p.out = reinterpret_cast<__nv_bfloat162*>(out);
  p.mail = mail;
  p.pairs = (int)(batch * 8);
  p.context = (int)context;
  p.stream = stream;

  if (batch * context <= 2048) {
    constexpr int tiny_groups = kTinyMode == 2 ? 4 : 2;
    launch_split<8, tiny_groups>(p, 128, kTinyMode == 2 ? 8 : 16, kTinyMode == 0 ? 0 : 16);
  } else {
    constexpr int split_warps = kSplitShape == 0 ? 16 : 8;
    launch_split<split_warps, kGroups>(p, kSplitShape == 2 ? 256 : 128, 32, kClusterMax);
  }
}

}  // namespace SPLICE_VARIANT

#endif
