// Softmax with every row held on chip. Exponentials are first summed unshifted in float32. That is
// accurate whenever the sum lies in a safe range; any other row is redone with its maximum subtracted.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

constexpr int kTinyLanes = 16;      // knob: 8 16 32
constexpr int kShortThreads = 128;  // knob: 64 128 256 512
constexpr int kOneMode = 4;         // knob: 0 1 2 3 4 5
constexpr int kMidMode = 4;         // knob: 0 1 2 3 4 5
constexpr int kVocabMode = 4;       // knob: 0 1 2 3 4 5 6
constexpr int kWideThreads = 512;   // knob: 128 256 512
constexpr int kLoadHint = 0;        // knob: 0 1 2
constexpr int kStreamStores = 0;    // knob: 0 1

using bf16 = __nv_bfloat16;
constexpr float kLog2e = 1.4426950408889634f;
constexpr uint32_t kAll = 0xffffffffu;
constexpr uint32_t kNegInf2 = 0xff80ff80u;
constexpr bool kEvict = kLoadHint != 0;
constexpr bool kEvictWide = kLoadHint == 2;

#define DEV __device__ __forceinline__

DEV float fast_exp2(float x) {
  float r;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
  return r;
}
DEV float fast_rcp(float x) {
  float r;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
  return r;
}
DEV bool safe_sum(float s) { return s > 1e-12f && s < 1e30f; }
DEV uint32_t shared_address(const void* p) { return (uint32_t)__cvta_generic_to_shared(p); }
DEV uint64_t evict_first() {
  uint64_t p;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(p));
  return p;
}

template <bool EVICT>
DEV uint4 load16(const uint4* p) {
  uint4 v;
  if constexpr (EVICT) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p), "l"(evict_first()));
  } else {
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  }
  return v;
}
DEV void store16(uint4* p, uint4 v) {
  if (kStreamStores) {
    __stcs(p, v);
  } else {
    asm volatile("st.global.v4.u32 [%0], {%1,%2,%3,%4};"
                 :: "l"(p), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
  }
}
DEV uint32_t pack(float lo, float hi) {
  uint32_t r;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(r) : "f"(hi), "f"(lo));
  return r;
}
DEV float exp8(const uint4& v, float (&e)[8]) {
  const uint32_t w[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    e[2 * k] = fast_exp2(__uint_as_float(w[k] << 16) * kLog2e);
    e[2 * k + 1] = fast_exp2(__uint_as_float(w[k] & 0xffff0000u) * kLog2e);
  }
  return ((e[0] + e[1]) + (e[2] + e[3])) + ((e[4] + e[5]) + (e[6] + e[7]));
}
DEV uint4 scale8(const float (&e)[8], float r) {
  return make_uint4(pack(e[0] * r, e[1] * r), pack(e[2] * r, e[3] * r), pack(e[4] * r, e[5] * r),
                    pack(e[6] * r, e[7] * r));
}
// mul = 65536 and mask = 0xffff0000 arrive at run time, so that the row stays packed in registers.
DEV uint32_t redo2(uint32_t w, float bias, uint32_t mul, uint32_t mask) {
  return pack(fast_exp2(fmaf(__uint_as_float(w * mul), kLog2e, bias)),
              fast_exp2(fmaf(__uint_as_float(w & mask), kLog2e, bias)));
}
DEV uint4 redo8(const uint4& v, float bias, uint32_t mul, uint32_t mask) {
  return make_uint4(redo2(v.x, bias, mul, mask), redo2(v.y, bias, mul, mask),
                    redo2(v.z, bias, mul, mask), redo2(v.w, bias, mul, mask));
}

template <int L>
DEV float lanes_sum(float s) {
#pragma unroll
  for (int o = L / 2; o > 0; o /= 2) s += __shfl_xor_sync(kAll, s, o);
  return s;
}
template <int L>
DEV float lanes_max(float s) {
#pragma unroll
  for (int o = L / 2; o > 0; o /= 2) s = fmaxf(s, __shfl_xor_sync(kAll, s, o));
  return s;
}
// Every thread gets a bitwise identical total.
template <int N>
DEV float sum_slots(const float* slots, int lane) {
  float s = 0.f;
  if constexpr (N % 4 == 0 && N <= 40) {
#pragma unroll
    for (int i = 0; i < N / 4; ++i) {
      const float4 q = reinterpret_cast<const float4*>(slots)[i];
      s += (q.x + q.y) + (q.z + q.w);
    }
    return s;
  } else {
#pragma unroll
    for (int i = 0; i < N; i += 32)
      if (i + 32 <= N || i + lane < N) s += slots[i + lane];
    return lanes_sum<32>(s);
  }
}

DEV void bar_init(uint32_t bar) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(bar) : "memory");
}
DEV void bar_expect(uint32_t bar, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :: "r"(bar), "r"(bytes) : "memory");
}
DEV void bar_wait(uint32_t bar, int parity) {
  uint32_t done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                 " selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(bar), "r"(parity) : "memory");
  } while (!done);
}
DEV void init_fence() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
DEV void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
DEV void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
DEV void send(uint32_t slot, uint32_t bar, int peer, float value) {
  uint32_t a, b;
  asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(a) : "r"(slot), "r"(peer));
  asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(b) : "r"(bar), "r"(peer));
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
               :: "r"(a), "r"(__float_as_uint(value)), "r"(b) : "memory");
}

// Max-subtracting softmax of one row by a whole block, which writes share `part` of `parts`.
template <int T>
DEV void shifted_row(const bf16* x, bf16* y, int cols, int part, int parts) {
  __shared__ float peaks[32], totals[32];
  const int tid = threadIdx.x, lane = tid & 31;
  float m = -INFINITY, s = 0.f;
#pragma unroll 2
  for (int i = tid; i < cols; i += T) m = fmaxf(m, __bfloat162float(x[i]));
  m = lanes_max<32>(m);
  if (lane == 0) peaks[tid >> 5] = m;
  __syncthreads();
  m = lanes_max<32>(lane < T / 32 ? peaks[lane] : -INFINITY);
#pragma unroll 2
  for (int i = tid; i < cols; i += T) s += fast_exp2((__bfloat162float(x[i]) - m) * kLog2e);
  s = lanes_sum<32>(s);
  if (lane == 0) totals[tid >> 5] = s;
  __syncthreads();
  const float r = fast_rcp(lanes_sum<32>(lane < T / 32 ? totals[lane] : 0.f));
#pragma unroll 1
  for (int i = part * T + tid; i < cols; i += parts * T)
    y[i] = __float2bfloat16(fast_exp2((__bfloat162float(x[i]) - m) * kLog2e) * r);
}

__global__ void __launch_bounds__(256) softmax_any(const bf16* x, bf16* y, int cols) {
  const size_t offset = (size_t)blockIdx.x * cols;
  shifted_row<256>(x + offset, y + offset, cols, 0, 1);
}

// L lanes for each row.
template <int COLS, int L, int T>
__global__ void __launch_bounds__(T)
softmax_short(const bf16* __restrict__ x, bf16* __restrict__ y, int rows) {
  constexpr int V = COLS / 8 / L;
  const int lane = threadIdx.x % L;
  const int row = min((int)(blockIdx.x * (T / L) + threadIdx.x / L), rows - 1);
  x += (size_t)row * COLS;
  y += (size_t)row * COLS;
  uint4 v[V];
#pragma unroll
  for (int j = 0; j < V; ++j) v[j] = load16<kEvict>(reinterpret_cast<const uint4*>(x) + lane + j * L);
  float e[V][8];
  float s = exp8(v[0], e[0]);
#pragma unroll
  for (int j = 1; j < V; ++j) s += exp8(v[j], e[j]);
  s = lanes_sum<L>(s);
  const float r = fast_rcp(s);
  if (__builtin_expect(__all_sync(kAll, safe_sum(s)) != 0, 1)) {
#pragma unroll
    for (int j = 0; j < V; ++j) store16(reinterpret_cast<uint4*>(y) + lane + j * L, scale8(e[j], r));
    return;
  }
  float m = -INFINITY, t = 0.f;
#pragma unroll 1
  for (int i = lane; i < COLS; i += L) m = fmaxf(m, __bfloat162float(x[i]));
  m = lanes_max<L>(m);
#pragma unroll 1
  for (int i = lane; i < COLS; i += L) t += fast_exp2((__bfloat162float(x[i]) - m) * kLog2e);
  t = fast_rcp(lanes_sum<L>(t));
#pragma unroll 1
  for (int i = lane; i < COLS; i += L)
    y[i] = __float2bfloat16(fast_exp2((__bfloat162float(x[i]) - m) * kLog2e) * t);
}

__host__ __device__ constexpr int vectors_for(int cols, int threads) {
  return (cols / 8 + threads - 1) / threads;
}
__host__ __device__ constexpr int blocks_for(int cols, int c, int t, bool keep) {
  const int regs = ((keep ? 8 : 4) * vectors_for(cols, c * t) + 24) / 8 * 8;
  const int n = 65536 / (t * regs);
  return n < 1 ? 1 : n;
}

// A cluster of C blocks for each row. REP clusters may share the stores of one row.
template <int COLS, int C, int T, bool KEEP, int REP, bool EVICT, int MINB>
__global__ void __launch_bounds__(T, MINB)
softmax_row(const bf16* __restrict__ x, bf16* __restrict__ y, uint32_t mul, uint32_t mask) {
  constexpr int W = T / 32, N = C * W, STEP = C * T;
  constexpr int V = (COLS / 8 + STEP - 1) / STEP;
  constexpr bool RAGGED = COLS % 8 != 0;
  constexpr int SURE = RAGGED ? (COLS - 63) / 8 : COLS / 8;
  __shared__ __align__(16) float slots[N];
  __shared__ __align__(8) uint64_t barrier;
  const int tid = threadIdx.x, lane = tid & 31;
  const int rank = blockIdx.x % C;
  const size_t offset = (size_t)(blockIdx.x / C) * COLS;
  x += offset;
  y += offset;

  if constexpr (C > 1) {
    if (tid == 0) {
      bar_init(shared_address(&barrier));
      bar_expect(shared_address(&barrier), N * 4);
      init_fence();
    }
    __syncwarp();
  }

  // The body starts on a 128-byte line; the few elements around it go one to a thread.
  const int head = RAGGED ? (int)((0u - (uint32_t)offset) & 63u) : 0;
  const int count = (COLS - head) >> 3;
  const int first = rank * T + tid;
  const uint4* in = reinterpret_cast<const uint4*>(x + head) + first;
  uint4* out = reinterpret_cast<uint4*>(y + head) + first;

  uint4 v[V];
#pragma unroll
  for (int j = 0; j < V; ++j) {
    v[j] = make_uint4(kNegInf2, kNegInf2, kNegInf2, kNegInf2);
    if ((j + 1) * STEP <= SURE || first + j * STEP < count) v[j] = load16<EVICT>(in + j * STEP);
  }
  int edge = COLS;
  unsigned short edge_bits = 0xff80;
  if constexpr (RAGGED) {
    edge = first < head ? first : first + count * 8;
    if (edge < COLS) edge_bits = __ldg(reinterpret_cast<const unsigned short*>(x) + edge);
  }
  if constexpr (C > 1) cluster_arrive();

  float e[KEEP ? V : 1][8];
  float s = exp8(v[0], e[0]);
#pragma unroll
  for (int j = 1; j < V; ++j) s += exp8(v[j], e[KEEP ? j : 0]);
  float edge_exp = 0.f;
  if constexpr (RAGGED) {
    edge_exp = fast_exp2(__uint_as_float((uint32_t)edge_bits << 16) * kLog2e);
    s += edge_exp;
  }
  s = lanes_sum<32>(s);

  if constexpr (C > 1) {
    cluster_wait();
    if (lane < C)
      send(shared_address(&slots[rank * W + (tid >> 5)]), shared_address(&barrier), lane, s);
    __syncwarp();
    bar_wait(shared_address(&barrier), 0);
  } else {
    if (lane == 0) slots[tid >> 5] = s;
    __syncthreads();
  }
  s = sum_slots<N>(slots, lane);

  if (__builtin_expect(safe_sum(s), 1)) {
    const float r = fast_rcp(s);
    const float bias = KEEP ? 0.f : -__log2f(s);
#pragma unroll
    for (int j = 0; j < V; ++j) {
      const bool mine = REP == 1 || j % REP == (int)blockIdx.y;
      if (mine && ((j + 1) * STEP <= SURE || first + j * STEP < count)) {
        if constexpr (KEEP) store16(out + j * STEP, scale8(e[j], r));
        else store16(out + j * STEP, redo8(v[j], bias, mul, mask));
      }
    }
    if constexpr (RAGGED) {
      if (edge < COLS) y[edge] = __float2bfloat16(edge_exp * r);
    }
    return;
  }
  shifted_row<T>(x, y, COLS, (int)blockIdx.y * C + rank, C * REP);
}

DEV void fetch(uint32_t to, const bf16* from, int bytes, uint32_t bar) {
  bar_expect(bar, bytes);
  if (bytes > 0) {
    if (kEvict) {
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                   " [%0], [%1], %2, [%3], %4;"
                   :: "r"(to), "l"(from), "r"(bytes), "r"(bar), "l"(evict_first()) : "memory");
    } else {
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                   " [%0], [%1], %2, [%3];"
                   :: "r"(to), "l"(from), "r"(bytes), "r"(bar) : "memory");
    }
  }
}

// Persistent clusters: this row is in registers while each warp's piece of the next one arrives.
template <int COLS, int C, int T, int MINB>
__global__ void __launch_bounds__(T, MINB)
softmax_stream(const bf16* __restrict__ x, bf16* __restrict__ y, int rows, uint32_t mul,
               uint32_t mask) {
  constexpr int W = T / 32, N = C * W, NV = COLS / 8;
  constexpr int V = (NV + C * T - 1) / (C * T);
  extern __shared__ __align__(128) uint4 stage[];
  __shared__ __align__(16) float slots[2][(N + 3) / 4 * 4];
  __shared__ __align__(8) uint64_t barriers[2 + W];
  const int tid = threadIdx.x, lane = tid & 31;
  const int warp = __shfl_sync(kAll, tid >> 5, 0);
  const int rank = blockIdx.x % C, step = gridDim.x / C;
  const int base = (rank * W + warp) * (32 * V);
  const int count = max(0, min(32 * V, NV - base));
  uint4* piece = stage + warp * (32 * V);
  const uint32_t full = shared_address(&barriers[2 + warp]);
  int row = blockIdx.x / C;

  if (lane == 0) {
    bar_init(full);
    if (warp == 0) {
      bar_init(shared_address(&barriers[0]));
      bar_init(shared_address(&barriers[1]));
    }
    init_fence();
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    fetch(shared_address(piece), x + (size_t)row * COLS + base * 8, count * 16, full);
  }
  // Padding past the end of the row is never overwritten, and each thread reads only its own.
  for (int i = count + ((lane - count) & 31); i < 32 * V; i += 32)
    piece[i] = make_uint4(kNegInf2, kNegInf2, kNegInf2, kNegInf2);
  __syncthreads();
  cluster_arrive();
  cluster_wait();

#pragma unroll 1
  for (int it = 0; row < rows; row += step, ++it) {
    const int b = it & 1;
    const uint32_t exchange = shared_address(&barriers[b]);
    if (tid == 0) bar_expect(exchange, N * 4);
    __syncwarp();
    bar_wait(full, b);
    uint4 v[V];
    uint32_t seen = 0;
#pragma unroll
    for (int j = 0; j < V; ++j) {
      v[j] = piece[j * 32 + lane];
      seen |= v[j].x;
    }
    // Always zero, but makes the refill wait until the whole warp has read its piece.
    const uint32_t zero = __reduce_or_sync(kAll, seen & mul & ~mask);
    __syncwarp();
    if (lane == 0 && row + step < rows)
      fetch(shared_address(piece) + zero, x + (size_t)(row + step) * COLS + base * 8, count * 16, full);
    __syncwarp();

    float s = 0.f;
#pragma unroll
    for (int j = 0; j < V; ++j) {
      float e[8];
      s += exp8(v[j], e);
    }
    s = lanes_sum<32>(s);
    if (lane < C) send(shared_address(&slots[b][rank * W + warp]), exchange, lane, s);
    __syncwarp();
    bar_wait(exchange, (it >> 1) & 1);
    s = sum_slots<N>(slots[b], lane);

    if (__builtin_expect(safe_sum(s), 1)) {
      const float bias = -__log2f(s);
      uint4* out = reinterpret_cast<uint4*>(y + (size_t)row * COLS) + base + lane;
      const int left = count - lane;
#pragma unroll
      for (int j = 0; j < V; ++j) {
        const uint4 o = redo8(v[j], bias, mul, mask);
        if (j * 32 < left) store16(out + j * 32, o);
      }
    } else {
      shifted_row<T>(x + (size_t)row * COLS, y + (size_t)row * COLS, COLS, rank, C);
    }
  }
}

static void configure(cudaLaunchConfig_t& config, cudaLaunchAttribute& attribute, dim3 grid,
                      int threads, int cluster, size_t shared, cudaStream_t stream) {
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim.x = cluster;
  attribute.val.clusterDim.y = 1;
  attribute.val.clusterDim.z = 1;
  config.gridDim = grid;
  config.blockDim = dim3(threads);
  config.dynamicSmemBytes = shared;
  config.stream = stream;
  config.attrs = &attribute;
  config.numAttrs = cluster > 1 ? 1 : 0;
}

template <int COLS, int L>
static void launch_short(const bf16* x, bf16* y, int rows, cudaStream_t stream) {
  constexpr int per = kShortThreads / L;
  softmax_short<COLS, L, kShortThreads><<<(rows + per - 1) / per, kShortThreads, 0, stream>>>(x, y, rows);
}

template <int COLS, int C, int T, bool KEEP, int REP, bool EVICT>
static void launch_row(const bf16* x, bf16* y, int rows, cudaStream_t stream) {
  constexpr int blocks = blocks_for(COLS, C, T, KEEP);
  auto kernel = softmax_row<COLS, C, T, KEEP, REP, EVICT, blocks>;
  if (C > 8) cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  cudaLaunchConfig_t config = {};
  cudaLaunchAttribute attribute = {};
  configure(config, attribute, dim3(rows * C, REP), T, C, 0, stream);
  cudaLaunchKernelEx(&config, kernel, x, y, 65536u, 0xffff0000u);
}

template <int COLS, int C, int T, int MINB>
static void launch_stream(const bf16* x, bf16* y, int rows, cudaStream_t stream) {
  auto kernel = softmax_stream<COLS, C, T, MINB>;
  constexpr int shared = vectors_for(COLS, C * T) * T * 16;
  cudaLaunchConfig_t config = {};
  cudaLaunchAttribute attribute = {};
  configure(config, attribute, dim3(64 * C), T, C, shared, stream);
  static int resident = 0;
  if (resident == 0) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
    if (cudaOccupancyMaxActiveClusters(&resident, kernel, &config) != cudaSuccess || resident < 1) {
      cudaGetLastError();
      resident = 64;
    }
  }
  const int rounds = (rows + resident - 1) / resident;
  config.gridDim = dim3((rows + rounds - 1) / rounds * C);
  cudaLaunchKernelEx(&config, kernel, x, y, rows, 65536u, 0xffff0000u);
}

template <int M>
static void launch_one(const bf16* x, bf16* y, int rows, cudaStream_t stream) {
  constexpr int C[] = {16, 16, 16, 16, 16, 8};
  constexpr int T[] = {256, 512, 256, 512, 128, 512};
  constexpr int R[] = {1, 1, 4, 2, 4, 4};
  launch_row<128256, C[M], T[M], true, R[M], kEvict>(x, y, rows, stream);
}

template <int M>
static void launch_mid(const bf16* x, bf16* y, int rows, cudaStream_t stream) {
  constexpr int C[] = {2, 2, 2, 4, 4, 8};
  constexpr int T[] = {640, 512, 800, 320, 256, 160};
  launch_row<50257, C[M], T[M], true, 1, kEvict>(x, y, rows, stream);
}

template <int M>
static void launch_vocab(const bf16* x, bf16* y, int rows, cudaStream_t stream) {
  constexpr int C[] = {2, 2, 4, 8, 8, 16, 4};
  constexpr int T[] = {640, 960, 320, 160, 256, 256, 480};
  if constexpr (M < 4) launch_stream<151936, C[M], T[M], C[M] / 2>(x, y, rows, stream);
  else launch_row<151936, C[M], T[M], false, 1, kEvict>(x, y, rows, stream);
}

extern "C" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t rows, int64_t cols,
                    cudaStream_t stream) {
  if (rows <= 0 || cols <= 0) return;
  const int n = (int)rows;
  switch (cols) {
    case 256: launch_short<256, kTinyLanes>(x, y, n, stream); break;
    case 1024: launch_short<1024, 32>(x, y, n, stream); break;
    case 8192: launch_row<8192, 1, kWideThreads, true, 1, kEvictWide>(x, y, n, stream); break;
    case 50257: launch_mid<kMidMode>(x, y, n, stream); break;
    case 128256: launch_one<kOneMode>(x, y, n, stream); break;
    case 151936: launch_vocab<kVocabMode>(x, y, n, stream); break;
    default: softmax_any<<<n, 256, 0, stream>>>(x, y, (int)cols);
  }
}
