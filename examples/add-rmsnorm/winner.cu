// Rows live in registers; the launch geometry is fitted to each class of shape.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

// Very few rows. 0: a block per row. 1, 2: two or four blocks that each sum the
// whole row and write a slice. 3, 4: a cluster of four or eight blocks.
constexpr int kOneMode = 1;  // knob: 0 1 2 3 4
constexpr int kFewMode = 3;  // knob: 0 1 2 3 4
// Vectors per thread.
constexpr int kWaveVec = 1;  // knob: 1 2 4
constexpr int kMidVec = 3;  // knob: 2 3 4
constexpr int kBigVec = 2;  // knob: 1 2 4
// Loads. 0: no L1 allocation. 1: also evict first from L2. 2: 256-byte prefetch. 3: plain.
constexpr int kLoadSmall = 0;  // knob: 0 1 2
constexpr int kLoadBig = 3;  // knob: 0 1 2 3
// Stores of large shapes. 0: plain. 1: streaming.
constexpr int kStoreBig = 0;  // knob: 0 1

namespace {

template <int P>
__device__ __forceinline__ uint4 load16(const uint4* p) {
  uint4 v;
  if constexpr (P == 0) {
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  } else if constexpr (P == 1) {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p), "l"(policy));
  } else if constexpr (P == 2) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  } else {
    asm volatile("ld.global.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  }
  return v;
}

template <int P>
__device__ __forceinline__ void store16(uint4* p, const uint4 v) {
  if constexpr (P == 0) {
    asm volatile("st.global.v4.u32 [%0], {%1,%2,%3,%4};"
                 :
                 : "l"(p), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
                 : "memory");
  } else {
    asm volatile("st.global.cs.v4.u32 [%0], {%1,%2,%3,%4};"
                 :
                 : "l"(p), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
                 : "memory");
  }
}

__device__ __forceinline__ float lo(uint32_t v) { return __uint_as_float(v << 16); }
__device__ __forceinline__ float hi(uint32_t v) { return __uint_as_float(v & 0xffff0000u); }

__device__ __forceinline__ uint32_t pack2(float low, float high) {
  uint32_t r;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(high), "f"(low));
  return r;
}

// t = a + b; returns the sum of the squares of t.
__device__ __forceinline__ float add8(const uint4 a, const uint4 b, float (&t)[8]) {
  t[0] = lo(a.x) + lo(b.x);
  t[1] = hi(a.x) + hi(b.x);
  t[2] = lo(a.y) + lo(b.y);
  t[3] = hi(a.y) + hi(b.y);
  t[4] = lo(a.z) + lo(b.z);
  t[5] = hi(a.z) + hi(b.z);
  t[6] = lo(a.w) + lo(b.w);
  t[7] = hi(a.w) + hi(b.w);
  float s0 = t[0] * t[0], s1 = t[1] * t[1];
#pragma unroll
  for (int k = 2; k < 8; k += 2) {
    s0 = fmaf(t[k], t[k], s0);
    s1 = fmaf(t[k + 1], t[k + 1], s1);
  }
  return s0 + s1;
}

__device__ __forceinline__ uint4 pack8(const float (&t)[8]) {
  return make_uint4(pack2(t[0], t[1]), pack2(t[2], t[3]), pack2(t[4], t[5]), pack2(t[6], t[7]));
}

__device__ __forceinline__ uint4 scale8(const float (&t)[8], const uint4 g, float s) {
  return make_uint4(pack2(t[0] * lo(g.x) * s, t[1] * hi(g.x) * s),
                    pack2(t[2] * lo(g.y) * s, t[3] * hi(g.y) * s),
                    pack2(t[4] * lo(g.z) * s, t[5] * hi(g.z) * s),
                    pack2(t[6] * lo(g.w) * s, t[7] * hi(g.w) * s));
}

__device__ __forceinline__ float scale_of(float squares, float inverse) {
  const float m = fmaf(squares, inverse, 1e-6f);
  float r;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(m));
  return r;
}

__device__ __forceinline__ float warp_sum(float s) {
#pragma unroll
  for (int step = 16; step > 0; step /= 2) s += __shfl_xor_sync(~0u, s, step);
  return s;
}

// The sum of N <= 32 floats in 16-byte aligned shared memory.
template <int N, bool Direct>
__device__ __forceinline__ float sum_parts(const float* parts) {
  if constexpr (Direct) {
    float v[N];
#pragma unroll
    for (int i = 0; i < N / 4; ++i) {
      const float4 q = reinterpret_cast<const float4*>(parts)[i];
      v[4 * i] = q.x;
      v[4 * i + 1] = q.y;
      v[4 * i + 2] = q.z;
      v[4 * i + 3] = q.w;
    }
#pragma unroll
    for (int i = N / 4 * 4; i < N; ++i) v[i] = parts[i];
    float s[4] = {0.f, 0.f, 0.f, 0.f};
#pragma unroll
    for (int i = 0; i < N; ++i) s[i % 4] = i < 4 ? v[i] : s[i % 4] + v[i];
    return (s[0] + s[1]) + (s[2] + s[3]);
  } else {
    const int lane = threadIdx.x & 31;
    return warp_sum(lane < N ? parts[lane] : 0.f);
  }
}

template <int T, bool Direct>
__device__ __forceinline__ float block_sum(float s, float* parts) {
  s = warp_sum(s);
  if ((threadIdx.x & 31) == 0) parts[threadIdx.x >> 5] = s;
  __syncthreads();
  return sum_parts<T / 32, Direct>(parts);
}

// A block per row. NV is the number of vectors in a row, or 0 if known only at run time.
template <int NV, int T, int V, int MinBlocks, int LP, int SP>
__global__ void __launch_bounds__(T, MinBlocks)
    row_kernel(const uint4* x, const uint4* r, const uint4* gain, uint4* y, uint4* total,
               int vectors, float inverse) {
  __shared__ __align__(16) float parts[32];
  const int nv = NV ? NV : vectors;
  const int tid = threadIdx.x;
  const size_t base = static_cast<size_t>(blockIdx.x) * nv + tid;
  uint4 a[V], b[V], g[V];
  bool live[V];
#pragma unroll
  for (int j = 0; j < V; ++j) {
    live[j] = (j + 1) * T <= NV || tid + j * T < nv;
    a[j] = make_uint4(0, 0, 0, 0);
    b[j] = make_uint4(0, 0, 0, 0);
    g[j] = make_uint4(0, 0, 0, 0);
  }
#pragma unroll
  for (int j = 0; j < V; ++j) {
    if (live[j]) {
      a[j] = load16<LP>(x + base + j * T);
      b[j] = load16<LP>(r + base + j * T);
    }
  }
#pragma unroll
  for (int j = 0; j < V; ++j) {
    if (live[j]) g[j] = load16<3>(gain + tid + j * T);
  }
  float t[V][8];
  float s = 0.f;
#pragma unroll
  for (int j = 0; j < V; ++j) {
    s += add8(a[j], b[j], t[j]);
    if (live[j]) store16<SP>(total + base + j * T, pack8(t[j]));
  }
  constexpr bool direct = T <= 256 || (T <= 512 && MinBlocks == 1);
  const float scale = scale_of(block_sum<T, direct>(s, parts), inverse);
#pragma unroll
  for (int j = 0; j < V; ++j) {
    if (live[j]) store16<SP>(y + base + j * T, scale8(t[j], g[j], scale));
  }
}

// S blocks per row: each sums the whole row, and writes only its own slice.
template <int NV, int S>
__global__ void __launch_bounds__(NV / S, 1)
    split_kernel(const uint4* x, const uint4* r, const uint4* gain, uint4* y, uint4* total) {
  constexpr int T = NV / S;
  static_assert(T % 32 == 0 && T * S == NV);
  __shared__ __align__(16) float parts[32];
  const unsigned base = blockIdx.y * NV + threadIdx.x;
  const unsigned mine = blockIdx.x * T;
  const uint4 g = load16<3>(gain + (mine + threadIdx.x));
  uint4 a[S], b[S];
#pragma unroll
  for (int j = 0; j < S; ++j) {
    const unsigned at = base + ((blockIdx.x + j) % S) * T;
    a[j] = load16<0>(x + at);
    b[j] = load16<0>(r + at);
  }
  float t[8];
  float s = add8(a[0], b[0], t);
  store16<0>(total + (base + mine), pack8(t));
#pragma unroll
  for (int j = 1; j < S; ++j) {
    float u[8];
    s += add8(a[j], b[j], u);
  }
  const float scale = scale_of(block_sum<T, true>(s, parts), 1.f / (NV * 8));
  store16<0>(y + (base + mine), scale8(t, g, scale));
}

// A cluster of C blocks per row: every warp pushes its sum to every block.
template <int NV, int C, int T>
__global__ void __launch_bounds__(T, 1)
    cluster_kernel(const uint4* x, const uint4* r, const uint4* gain, uint4* y, uint4* total) {
  constexpr int slice = NV / C;
  constexpr int W = T / 32;
  static_assert(slice * C == NV && T >= slice && W * C <= 32);
  __shared__ __align__(16) float parts[32];
  __shared__ __align__(8) uint64_t barrier;
  const unsigned tid = threadIdx.x;
  const unsigned rank = blockIdx.x % C;
  const unsigned at = blockIdx.x * slice + tid;
  const bool live = slice == T || tid < slice;
  uint4 a = make_uint4(0, 0, 0, 0), b = a, g = a;
  if (live) {
    a = load16<kLoadSmall>(x + at);
    b = load16<kLoadSmall>(r + at);
    g = load16<3>(gain + (rank * slice + tid));
  }
  const uint32_t bar = static_cast<uint32_t>(__cvta_generic_to_shared(&barrier));
  if (tid == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" : : "r"(bar) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(bar), "r"(W * C * 4)
                 : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" : : : "memory");
  asm volatile("barrier.cluster.wait.aligned;" : : : "memory");

  float t[8];
  const float s = warp_sum(add8(a, b, t));
  const unsigned lane = tid & 31;
  if (lane < C) {
    const uint32_t slot =
        static_cast<uint32_t>(__cvta_generic_to_shared(&parts[rank * W + (tid >> 5)]));
    uint32_t remote_slot, remote_bar;
    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote_slot) : "r"(slot), "r"(lane));
    asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote_bar) : "r"(bar), "r"(lane));
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                 :
                 : "r"(remote_slot), "r"(__float_as_uint(s)), "r"(remote_bar)
                 : "memory");
  }
  if (live) store16<0>(total + at, pack8(t));
  uint32_t done;
  do {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;\n"
        "selp.u32 %0, 1, 0, p;\n"
        "}\n"
        : "=r"(done)
        : "r"(bar)
        : "memory");
  } while (!done);
  const float scale = scale_of(sum_parts<W * C, true>(parts), 1.f / (NV * 8));
  if (live) store16<0>(y + at, scale8(t, g, scale));
}

struct Call {
  const uint4* x;
  const uint4* r;
  const uint4* gain;
  uint4* y;
  uint4* total;
  unsigned tokens;
  int vectors;
  cudaStream_t stream;
};

// Width is the most vectors that a row may have; Exact says that it has just so many.
template <int Width, bool Exact, int V, bool Dense, int LP, int SP>
void launch_rows(const Call& c) {
  constexpr int T = ((Width + V - 1) / V + 31) / 32 * 32;
  static_assert(T <= 1024);
  constexpr int resident = V == 1 ? 2048 : V == 2 ? 1536 : V == 3 ? 1024 : 768;
  constexpr int blocks = (Dense && resident >= T) ? resident / T : 1;
  constexpr int NV = Exact ? Width : 0;
  row_kernel<NV, T, V, blocks, LP, SP><<<c.tokens, T, 0, c.stream>>>(
      c.x, c.r, c.gain, c.y, c.total, c.vectors, 1.f / static_cast<float>(c.vectors * 8));
}

template <int NV, int Mode>
void launch_tiny(const Call& c) {
  if constexpr (Mode == 0) {
    launch_rows<NV, true, 2, false, kLoadSmall, 0>(c);
  } else if constexpr (Mode <= 2) {
    constexpr int S = Mode == 1 ? 2 : 4;
    split_kernel<NV, S><<<dim3(S, c.tokens), NV / S, 0, c.stream>>>(c.x, c.r, c.gain, c.y, c.total);
  } else {
    constexpr int C = Mode == 3 ? 4 : 8;
    constexpr int T = (NV / C + 31) / 32 * 32;
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim.x = C;
    attribute.val.clusterDim.y = 1;
    attribute.val.clusterDim.z = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(c.tokens * C);
    config.blockDim = dim3(T);
    config.dynamicSmemBytes = 0;
    config.stream = c.stream;
    config.attrs = &attribute;
    config.numAttrs = 1;
    cudaLaunchKernelEx(&config, cluster_kernel<NV, C, T>, c.x, c.r, c.gain, c.y, c.total);
  }
}

}  // namespace

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* residual,
                    const __nv_bfloat16* gain, __nv_bfloat16* y, __nv_bfloat16* total,
                    int64_t tokens, int64_t hidden, cudaStream_t stream) {
  if (tokens <= 0 || hidden <= 0) return;
  const Call c{reinterpret_cast<const uint4*>(x),
               reinterpret_cast<const uint4*>(residual),
               reinterpret_cast<const uint4*>(gain),
               reinterpret_cast<uint4*>(y),
               reinterpret_cast<uint4*>(total),
               static_cast<unsigned>(tokens),
               static_cast<int>(hidden / 8),
               stream};
  if (hidden == 4096 && tokens <= 32) {
    launch_tiny<512, kOneMode>(c);
  } else if (hidden == 7168 && tokens <= 32) {
    launch_tiny<896, kFewMode>(c);
  } else if (hidden == 8192 && tokens <= 264) {
    launch_rows<1024, true, kWaveVec, false, kLoadSmall, 0>(c);
  } else if (hidden == 8192) {
    launch_rows<1024, true, kBigVec, true, kLoadBig, kStoreBig>(c);
  } else if (hidden == 5120) {
    launch_rows<640, true, kBigVec, true, kLoadBig, kStoreBig>(c);
  } else if (hidden == 2880) {
    launch_rows<360, true, kMidVec, true, kLoadSmall, 0>(c);
  } else if (hidden <= 1024) {
    launch_rows<128, false, 1, false, 0, 0>(c);
  } else if (hidden <= 4096) {
    launch_rows<512, false, 2, false, 0, 0>(c);
  } else if (hidden <= 8192) {
    launch_rows<1024, false, 2, false, 0, 0>(c);
  } else {
    launch_rows<2048, false, 4, false, 0, 0>(c);
  }
}
