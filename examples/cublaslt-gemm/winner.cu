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
#define SPLICE_VARIANT variant_2
#define SPLICE_CHOICE(v2, v130, v156, v174, v230, v365) v2
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#define SPLICE_VARIANT variant_130
#define SPLICE_CHOICE(v2, v130, v156, v174, v230, v365) v130
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#define SPLICE_VARIANT variant_156
#define SPLICE_CHOICE(v2, v130, v156, v174, v230, v365) v156
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#define SPLICE_VARIANT variant_174
#define SPLICE_CHOICE(v2, v130, v156, v174, v230, v365) v174
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#define SPLICE_VARIANT variant_230
#define SPLICE_CHOICE(v2, v130, v156, v174, v230, v365) v230
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#define SPLICE_VARIANT variant_365
#define SPLICE_CHOICE(v2, v130, v156, v174, v230, v365) v365
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#undef SPLICE_FAMILY

#define SPLICE_FAMILY 2
#define SPLICE_VARIANT variant_229
#define SPLICE_CHOICE(v229) v229
#include SPLICE_FILE
#undef SPLICE_CHOICE
#undef SPLICE_VARIANT
#undef SPLICE_FAMILY

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <cstdint>

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  if (m == 24 && n == 256 && k == 7168) return variant_130::run(x, weight, y, m, n, k, stream);
  if (m == 16 && n == 6144 && k == 4096) return variant_365::run(x, weight, y, m, n, k, stream);
  if (m == 8 && n == 64 && k == 16384) return variant_174::run(x, weight, y, m, n, k, stream);
  if (m == 8 && n == 1024 && k == 8192) return variant_2::run(x, weight, y, m, n, k, stream);
  if (m == 200 && n == 576 && k == 7168) return variant_156::run(x, weight, y, m, n, k, stream);
  if (m == 72 && n == 2880 && k == 2880) return variant_2::run(x, weight, y, m, n, k, stream);
  if (m == 40 && n == 2112 && k == 7168) return variant_2::run(x, weight, y, m, n, k, stream);
  if (m == 384 && n == 256 && k == 7168) return variant_2::run(x, weight, y, m, n, k, stream);
  if (m == 1100 && n == 128 && k == 2880) return variant_230::run(x, weight, y, m, n, k, stream);
  if (m == 600 && n == 1536 && k == 7168) return variant_229::run(x, weight, y, m, n, k, stream);
  if (m == 330 && n == 3584 && k == 3584) return variant_2::run(x, weight, y, m, n, k, stream);
  if (m == 2048 && n == 14336 && k == 4096) return variant_365::run(x, weight, y, m, n, k, stream);
  return variant_2::run(x, weight, y, m, n, k, stream);
}

#elif SPLICE_FAMILY == 1  // variant_2, variant_130, variant_156, variant_174, variant_230, variant_365

#pragma push_macro("ACCS1")
#pragma push_macro("ACCS10")
#pragma push_macro("ACCS11")
#pragma push_macro("ACCS12")
#pragma push_macro("ACCS13")
#pragma push_macro("ACCS14")
#pragma push_macro("ACCS15")
#pragma push_macro("ACCS16")
#pragma push_macro("ACCS2")
#pragma push_macro("ACCS3")
#pragma push_macro("ACCS4")
#pragma push_macro("ACCS5")
#pragma push_macro("ACCS6")
#pragma push_macro("ACCS7")
#pragma push_macro("ACCS8")
#pragma push_macro("ACCS9")
#pragma push_macro("DEFINE_WGMMA")
#pragma push_macro("FOUR")
#pragma push_macro("REGS1")
#pragma push_macro("REGS10")
#pragma push_macro("REGS11")
#pragma push_macro("REGS12")
#pragma push_macro("REGS13")
#pragma push_macro("REGS14")
#pragma push_macro("REGS15")
#pragma push_macro("REGS16")
#pragma push_macro("REGS2")
#pragma push_macro("REGS3")
#pragma push_macro("REGS4")
#pragma push_macro("REGS5")
#pragma push_macro("REGS6")
#pragma push_macro("REGS7")
#pragma push_macro("REGS8")
#pragma push_macro("REGS9")

// Small shapes: one launch, with k split across a cluster and reduced through distributed
// shared memory. Everything else: cuBLASLt.

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <cstdint>
#include <cublasLt.h>
#include <cuda.h>
#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <vector>

namespace SPLICE_VARIANT {

// clang-format off
// kPlanN chooses the tiling of workload N, and affects no other workload.
constexpr int kPlan1 = 2;      // chosen from 0 1 2 3
constexpr int kPlan2 = SPLICE_CHOICE(1, 1, 1, 1, 1, 2);      // chosen from 0 1 2 3
constexpr int kPlan3 = SPLICE_CHOICE(0, 0, 1, 0, 0, 2);      // chosen from 0 1 2
constexpr int kPlan4 = SPLICE_CHOICE(1, 1, 1, 1, 1, 3);      // chosen from 0 1 2 3 4
constexpr int kPlan5 = SPLICE_CHOICE(0, 0, 0, 1, 3, 0);      // chosen from 0 1 2 3
constexpr int kPlan6 = SPLICE_CHOICE(1, 3, 1, 1, 1, 3);      // chosen from 0 1 2 3 4
constexpr int kPlan7 = SPLICE_CHOICE(2, 4, 4, 4, 4, 4);      // chosen from 0 1 2 3 4
constexpr int kPlan8 = 0;      // chosen from 0 1 2 3 4 5
constexpr int kPlan9 = SPLICE_CHOICE(0, 0, 2, 4, 2, 0);      // chosen from 0 1 2 3 4
constexpr int kEvict = 1;      // chosen from 0 1
constexpr int kPromote = SPLICE_CHOICE(256, 256, 256, 256, 256, 128);  // chosen from 128 256
constexpr int kStageCap = SPLICE_CHOICE(8, 8, 6, 8, 8, 8);  // chosen from 6 8 12 20
// clang-format on

using bf16 = __nv_bfloat16;

// ---------------------------------------------------------------------------------------------
// Device helpers

__device__ __forceinline__ uint32_t smem_address(const void* p) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(p));
}

__device__ __forceinline__ void bar_init(uint32_t bar, uint32_t count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}

__device__ __forceinline__ void bar_publish() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ __forceinline__ void bar_expect(uint32_t bar, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}

__device__ __forceinline__ void bar_arrive(uint32_t bar) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(bar) : "memory");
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

__device__ __forceinline__ void bar_wait_remote(uint32_t bar) {
  uint32_t done;
  do {
    asm volatile(
        "{\n"
        ".reg .pred P1;\n"
        "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 P1, [%1], %2;\n"
        "selp.u32 %0, 1, 0, P1;\n"
        "}\n"
        : "=r"(done)
        : "r"(bar), "r"(0)
        : "memory");
  } while (!done);
}

__device__ __forceinline__ void peers_arrive() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ __forceinline__ void peers_wait() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ uint32_t in_block(uint32_t address, uint32_t rank) {
  uint32_t mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

__device__ __forceinline__ void push_partial(uint32_t address, uint32_t bar, uint32_t rank,
                                             float4 v) {
  const uint32_t to = in_block(address, rank);
  const uint32_t to_bar = in_block(bar, rank);
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(to),
      "r"(__float_as_uint(v.x)), "r"(__float_as_uint(v.y)), "r"(__float_as_uint(v.z)),
      "r"(__float_as_uint(v.w)), "r"(to_bar)
      : "memory");
}

__device__ __forceinline__ bool elect_lane() {
  uint32_t chosen;
  asm volatile(
      "{\n"
      ".reg .b32 rx;\n"
      ".reg .pred px;\n"
      "elect.sync rx|px, 0xffffffff;\n"
      "selp.u32 %0, 1, 0, px;\n"
      "}\n"
      : "=r"(chosen));
  return chosen != 0;
}

__device__ __forceinline__ uint32_t pack_pair(float low, float high) {
  uint32_t packed;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  return packed;
}

__device__ __forceinline__ void add_to(float4& sum, const float4 v) {
  sum.x += v.x;
  sum.y += v.y;
  sum.z += v.z;
  sum.w += v.w;
}

// ---------------------------------------------------------------------------------------------
// Tiny m: loads go straight to registers, DEPTH chunks ahead of mma.sync.

__device__ __forceinline__ uint4 load_weight(const bf16* p, uint64_t policy) {
  uint4 v;
  if constexpr (kEvict != 0) {
    asm volatile(
        "ld.global.nc.L1::no_allocate.L2::cache_hint.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
        : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
        : "l"(p), "l"(policy));
  } else {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(p));
  }
  return v;
}

__device__ __forceinline__ uint4 load_input(const bf16* p) {
  uint4 v;
  asm volatile("ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(p));
  return v;
}

__device__ __forceinline__ void mma_16816(float (&c)[4], uint32_t a0, uint32_t a1, uint32_t a2,
                                          uint32_t a3, uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

template <int M, int N, int K, int ROWS, int S, int WARPS, int DEPTH>
__global__ void __launch_bounds__(WARPS * 32, 1)
    skinny_kernel(const bf16* __restrict__ x, const bf16* __restrict__ w, bf16* __restrict__ y) {
  constexpr int MT = M / 8;
  constexpr int RG = ROWS / 8;
  constexpr int RT = (RG + 1) / 2;
  constexpr int CH = K / (S * WARPS * 32);
  constexpr int D = DEPTH < CH ? DEPTH : CH;
  constexpr int LD = ROWS + 4;
  constexpr int R4 = ROWS / 4;
  constexpr int Q = M * R4;
  constexpr int PER = Q / S;
  static_assert(CH * S * WARPS * 32 == K && CH % 2 == 0, "k must divide evenly");
  static_assert(PER * S == Q && Q <= WARPS * 32 && N % ROWS == 0, "outputs must divide evenly");

  __shared__ __align__(16) float part[WARPS * M * LD];
  __shared__ float4 inbox[Q];
  __shared__ uint64_t inbox_bar;

  const int tid = threadIdx.x;
  const int warp = tid >> 5;
  const int g = (tid & 31) >> 2;
  const int t = tid & 3;
  const int rank = blockIdx.x;
  const int n0 = blockIdx.y * ROWS;
  const uint32_t bar = smem_address(&inbox_bar);

  if constexpr (S > 1) {
    if (tid == 0) {
      bar_init(bar, 1);
      bar_publish();
      bar_expect(bar, Q * 16);
    }
    __syncwarp();
  }

  uint64_t policy = 0;
  if constexpr (kEvict != 0) {
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  }

  const int k0 = rank * (K / S) + warp * 64 + t * 8;
  const bf16* wp = w + (n0 + g) * K + k0;
  const bf16* xp = x + g * K + k0;

  uint4 a[D][2 * RT];
  uint4 b[D][MT];
  float acc[RT][MT][4];
#pragma unroll
  for (int i = 0; i < RT; ++i) {
#pragma unroll
    for (int j = 0; j < MT; ++j) {
      acc[i][j][0] = 0.f;
      acc[i][j][1] = 0.f;
      acc[i][j][2] = 0.f;
      acc[i][j][3] = 0.f;
    }
  }

#pragma unroll
  for (int c = 0; c < D; ++c) {
    const int offset = (c / 2) * WARPS * 64 + (c % 2) * 32;
#pragma unroll
    for (int i = 0; i < 2 * RT; ++i) {
      if (i < RG) {
        a[c][i] = load_weight(wp + i * 8 * K + offset, policy);
      } else {
        a[c][i] = make_uint4(0, 0, 0, 0);
      }
    }
#pragma unroll
    for (int j = 0; j < MT; ++j) b[c][j] = load_input(xp + j * 8 * K + offset);
  }

  if constexpr (S > 1) {
    peers_arrive();
  }
  __syncwarp();

#pragma unroll
  for (int c = 0; c < CH; ++c) {
    const int s = c % D;
#pragma unroll
    for (int i = 0; i < RT; ++i) {
#pragma unroll
      for (int j = 0; j < MT; ++j) {
        // Both operands see the same permutation of k.
        mma_16816(acc[i][j], a[s][2 * i].x, a[s][2 * i + 1].x, a[s][2 * i].y, a[s][2 * i + 1].y,
                  b[s][j].x, b[s][j].y);
        mma_16816(acc[i][j], a[s][2 * i].z, a[s][2 * i + 1].z, a[s][2 * i].w, a[s][2 * i + 1].w,
                  b[s][j].z, b[s][j].w);
      }
    }
    if (c + D < CH) {
      const int offset = ((c + D) / 2) * WARPS * 64 + ((c + D) % 2) * 32;
#pragma unroll
      for (int i = 0; i < RG; ++i) a[s][i] = load_weight(wp + i * 8 * K + offset, policy);
#pragma unroll
      for (int j = 0; j < MT; ++j) b[s][j] = load_input(xp + j * 8 * K + offset);
    }
  }

  float* mine = part + warp * M * LD + 2 * t * LD + g;
#pragma unroll
  for (int i = 0; i < RT; ++i) {
#pragma unroll
    for (int j = 0; j < MT; ++j) {
      mine[j * 8 * LD + i * 16] = acc[i][j][0];
      mine[j * 8 * LD + LD + i * 16] = acc[i][j][1];
      if (2 * i + 1 < RG) {
        mine[j * 8 * LD + i * 16 + 8] = acc[i][j][2];
        mine[j * 8 * LD + LD + i * 16 + 8] = acc[i][j][3];
      }
    }
  }
  if constexpr (S > 1) {
    peers_wait();
  }
  __syncthreads();

  if (tid < Q) {
    const float* from = part + (tid / R4) * LD + (tid % R4) * 4;
    float4 sum = *reinterpret_cast<const float4*>(from);
#pragma unroll
    for (int i = 1; i < WARPS; ++i) {
      add_to(sum, *reinterpret_cast<const float4*>(from + i * M * LD));
    }
    if constexpr (S > 1) {
      push_partial(smem_address(&inbox[rank * PER + tid % PER]), bar, tid / PER, sum);
    } else {
      *reinterpret_cast<uint2*>(y + (tid / R4) * N + n0 + (tid % R4) * 4) =
          make_uint2(pack_pair(sum.x, sum.y), pack_pair(sum.z, sum.w));
    }
  }

  if constexpr (S > 1) {
    __syncwarp();
    if (tid < PER) {
      bar_wait_remote(bar);
      float4 sum = inbox[tid];
#pragma unroll
      for (int i = 1; i < S; ++i) add_to(sum, inbox[i * PER + tid]);
      const int q = rank * PER + tid;
      *reinterpret_cast<uint2*>(y + (q / R4) * N + n0 + (q % R4) * 4) =
          make_uint2(pack_pair(sum.x, sum.y), pack_pair(sum.z, sum.w));
    }
  }
}

// ---------------------------------------------------------------------------------------------
// TMA + wgmma pipeline. The weight is the 64-row operand, and x the BN-row one.

#define REGS1 "%2,%3,%4,%5"
#define REGS2 REGS1 ",%6,%7,%8,%9"
#define REGS3 REGS2 ",%10,%11,%12,%13"
#define REGS4 REGS3 ",%14,%15,%16,%17"
#define REGS5 REGS4 ",%18,%19,%20,%21"
#define REGS6 REGS5 ",%22,%23,%24,%25"
#define REGS7 REGS6 ",%26,%27,%28,%29"
#define REGS8 REGS7 ",%30,%31,%32,%33"
#define REGS9 REGS8 ",%34,%35,%36,%37"
#define REGS10 REGS9 ",%38,%39,%40,%41"
#define REGS11 REGS10 ",%42,%43,%44,%45"
#define REGS12 REGS11 ",%46,%47,%48,%49"
#define REGS13 REGS12 ",%50,%51,%52,%53"
#define REGS14 REGS13 ",%54,%55,%56,%57"
#define REGS15 REGS14 ",%58,%59,%60,%61"
#define REGS16 REGS15 ",%62,%63,%64,%65"

#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define ACCS1 FOUR(0)
#define ACCS2 ACCS1, FOUR(4)
#define ACCS3 ACCS2, FOUR(8)
#define ACCS4 ACCS3, FOUR(12)
#define ACCS5 ACCS4, FOUR(16)
#define ACCS6 ACCS5, FOUR(20)
#define ACCS7 ACCS6, FOUR(24)
#define ACCS8 ACCS7, FOUR(28)
#define ACCS9 ACCS8, FOUR(32)
#define ACCS10 ACCS9, FOUR(36)
#define ACCS11 ACCS10, FOUR(40)
#define ACCS12 ACCS11, FOUR(44)
#define ACCS13 ACCS12, FOUR(48)
#define ACCS14 ACCS13, FOUR(52)
#define ACCS15 ACCS14, FOUR(56)
#define ACCS16 ACCS15, FOUR(60)

#define DEFINE_WGMMA(WIDTH, GROUPS)                                                            \
  __device__ __forceinline__ void wgmma_step(float (&d)[WIDTH / 2], uint64_t da, uint64_t db) { \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, 1, 0;\n"                                    \
                 "wgmma.mma_async.sync.aligned.m64n" #WIDTH "k16.f32.bf16.bf16 {" REGS##GROUPS \
                 "}, %0, %1, p, 1, 1, 0, 0;\n}\n"                                              \
                 : "+l"(da), "+l"(db), ACCS##GROUPS                                            \
                 :                                                                             \
                 : "memory");                                                                  \
  }

DEFINE_WGMMA(8, 1)
DEFINE_WGMMA(16, 2)
DEFINE_WGMMA(24, 3)
DEFINE_WGMMA(40, 5)
DEFINE_WGMMA(64, 8)
DEFINE_WGMMA(72, 9)
DEFINE_WGMMA(80, 10)
DEFINE_WGMMA(96, 12)
DEFINE_WGMMA(104, 13)
DEFINE_WGMMA(128, 16)

struct Params {
  bf16* y;
  uint64_t policy_w, policy_x;
  int m, n, kblocks;
  int rows;       // weight rows per block; wgmma's rows beyond them are discarded
  int consumers;  // consumer warps
  int stages, split;
  int inverse;  // (v * inverse) >> 16 is v / split, for small v
};

__device__ __forceinline__ uint64_t matrix_descriptor(uint32_t address) {
  return static_cast<uint64_t>((address & 0x3FFFFu) >> 4) | (1ull << 16) | (64ull << 32) |
         (1ull << 62);
}

__device__ __forceinline__ uint32_t transpose_8x8(uint32_t v) {
  uint32_t out;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(out) : "r"(v));
  return out;
}

// A warp writes one accumulator fragment: 16 columns of y in each of 8 rows.
__device__ __forceinline__ void store_fragment(float4 v, bf16* y, int row0, int col0, int m, int n,
                                               int col_end, int lane) {
  const uint32_t low = transpose_8x8(pack_pair(v.x, v.y));
  const uint32_t high = transpose_8x8(pack_pair(v.z, v.w));
  const bool odd = (lane & 1) != 0;
  const uint32_t got = __shfl_xor_sync(0xffffffffu, odd ? low : high, 1);
  const int row = row0 + (lane >> 2);
  const int col = col0 + (lane & 2) * 2 + (odd ? 8 : 0);
  if (row < m && col < col_end) {
    *reinterpret_cast<uint2*>(y + row * n + col) = make_uint2(odd ? got : low, odd ? high : got);
  }
}

template <int BN>
__global__ void __launch_bounds__(320, 1)
    piped_kernel(const __grid_constant__ CUtensorMap map_w,
                 const __grid_constant__ CUtensorMap map_x, const Params p) {
  constexpr int J = BN / 8;
  extern __shared__ __align__(16) unsigned char dynamic_smem[];

  const int tid = threadIdx.x;
  const int lane = tid & 31;
  const int warp = __shfl_sync(0xffffffffu, tid >> 5, 0);
  const int split = p.split;
  const int stages = p.stages;
  const int rank = blockIdx.x;
  const int m0 = blockIdx.y * BN;
  const int n0 = blockIdx.z * p.rows;

  if (tid == p.consumers * 32) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(reinterpret_cast<uint64_t>(&map_w)) : "memory");
  }
  if (tid == p.consumers * 32 + 32) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(reinterpret_cast<uint64_t>(&map_x)) : "memory");
  }

  const uint32_t raw = smem_address(dynamic_smem);
  const uint32_t base = (raw + 1023u) & ~1023u;
  const uint32_t full = base;
  const uint32_t empty = base + 256;
  const uint32_t inbox_bar = base + 512;
  const uint32_t tiles = base + 1024;
  const uint32_t w_bytes = p.rows * 128;
  const uint32_t stage_bytes = w_bytes + BN * 128;
  const uint32_t inbox = tiles + stages * stage_bytes;

  const int active = (p.rows + 15) >> 4;  // warps that hold wanted rows
  const int owned = ((active * J - rank + split - 1) * p.inverse) >> 16;
  const int first = static_cast<unsigned>(rank * p.kblocks) / static_cast<unsigned>(split);
  const int count =
      static_cast<int>(static_cast<unsigned>((rank + 1) * p.kblocks) /
                       static_cast<unsigned>(split)) -
      first;

  if (warp == 0) {
    if (lane < stages) {
      bar_init(full + 8 * lane, 2);
      bar_init(empty + 8 * lane, p.consumers);
    }
    if (lane == 0) bar_init(inbox_bar, 1);
    bar_publish();
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    if (lane == 0 && split > 1) bar_expect(inbox_bar, owned * (split - 1) * 512);
  }
  __syncthreads();
  if (split > 1) peers_arrive();

  if (warp >= p.consumers) {
    // One producer warp for each operand.
    const bool is_w = warp == p.consumers;
    const uint64_t map =
        is_w ? reinterpret_cast<uint64_t>(&map_w) : reinterpret_cast<uint64_t>(&map_x);
    const uint64_t policy = is_w ? p.policy_w : p.policy_x;
    const uint32_t bytes = is_w ? w_bytes : static_cast<uint32_t>(BN * 128);
    const uint32_t to = is_w ? tiles : tiles + w_bytes;
    const int row = is_w ? n0 : m0;
    if (elect_lane()) {
      int s = 0;
      uint32_t phase = 1;
#pragma unroll 1
      for (int it = 0; it < count; ++it) {
        if (it >= stages) bar_wait(empty + 8 * s, phase);
        bar_expect(full + 8 * s, bytes);
        asm volatile(
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".L2::cache_hint [%0], [%1, {%3, %4}], [%2], %5;" ::"r"(to + s * stage_bytes),
            "l"(map), "r"(full + 8 * s), "r"((first + it) * 64), "r"(row), "l"(policy)
            : "memory");
        if (++s == stages) {
          s = 0;
          phase ^= 1;
        }
      }
    }
    __syncwarp();
    if (split > 1) peers_wait();
    return;
  }

  // Every block of the cluster has set up its barriers after this; the first loads hide it.
  if (split > 1) peers_wait();
  __syncwarp();

  float d[BN / 2];
#pragma unroll
  for (int i = 0; i < BN / 2; ++i) d[i] = 0.f;
#pragma unroll
  for (int i = 0; i < BN / 2; ++i) asm volatile("" : "+f"(d[i]) : : "memory");

  {
    const uint32_t group_offset = (warp >> 2) * 8192;
    int s = 0;
    int previous = 0;
    uint32_t phase = 0;
#pragma unroll 1
    for (int it = 0; it < count; ++it) {
      const uint32_t stage = tiles + s * stage_bytes;
      const uint64_t da = matrix_descriptor(stage + group_offset);
      const uint64_t db = matrix_descriptor(stage + w_bytes);
      bar_wait(full + 8 * s, phase);
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
      wgmma_step(d, da, db);
      wgmma_step(d, da + 2, db + 2);
      wgmma_step(d, da + 4, db + 4);
      wgmma_step(d, da + 6, db + 6);
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (it > 0 && lane == 0) bar_arrive(empty + 8 * previous);
      previous = s;
      if (++s == stages) {
        s = 0;
        phase ^= 1;
      }
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  }
#pragma unroll
  for (int i = 0; i < BN / 2; ++i) asm volatile("" : "+f"(d[i]) : : "memory");

  const int col_end = min(p.n, n0 + p.rows);
  if (split == 1) {
    if (warp < active) {
#pragma unroll
      for (int j = 0; j < J; ++j) {
        store_fragment(make_float4(d[4 * j], d[4 * j + 1], d[4 * j + 2], d[4 * j + 3]), p.y,
                       m0 + 8 * j, n0 + 16 * warp, p.m, p.n, col_end, lane);
      }
    }
    return;
  }

  // Fragment u belongs to block u % split. An inbox is laid out as [slot][sender][lane].
  float4* local_inbox = reinterpret_cast<float4*>(dynamic_smem + (inbox - raw));
  if (warp < active) {
#pragma unroll
    for (int j = 0; j < J; ++j) {
      const int u = warp * J + j;
      const int start = ((u * p.inverse) >> 16) * split;
      const int owner = u - start;
      const int index = (start + rank) * 32 + lane;
      const float4 v = make_float4(d[4 * j], d[4 * j + 1], d[4 * j + 2], d[4 * j + 3]);
      if (owner == rank) {
        local_inbox[index] = v;
      } else {
        push_partial(inbox + index * 16, inbox_bar, owner, v);
      }
    }
  }
  __syncwarp();
  asm volatile("bar.sync 1, %0;" ::"r"(p.consumers * 32) : "memory");
  bar_wait_remote(inbox_bar);
  __syncwarp();

#pragma unroll 1
  for (int slot = warp; slot < owned; slot += p.consumers) {
    const float4* from = local_inbox + slot * split * 32 + lane;
    float4 sum = from[0];
#pragma unroll
    for (int i = 1; i < 4; ++i) {
      if (i < split) add_to(sum, from[i * 32]);
    }
#pragma unroll 1
    for (int i0 = 4; i0 < split; i0 += 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (i0 + i < split) add_to(sum, from[(i0 + i) * 32]);
      }
    }
    const int u = slot * split + rank;
    store_fragment(sum, p.y, m0 + 8 * (u % J), n0 + 16 * (u / J), p.m, p.n, col_end, lane);
  }
}

// ---------------------------------------------------------------------------------------------
// Host side

struct Call {
  const bf16* x;
  const bf16* w;
  bf16* y;
  int m, n, k;
  cudaStream_t stream;
};

static void describe_launch(cudaLaunchConfig_t& config, cudaLaunchAttribute& attribute, dim3 grid,
                            int threads, int smem, cudaStream_t stream) {
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim.x = grid.x;
  attribute.val.clusterDim.y = 1;
  attribute.val.clusterDim.z = 1;
  config.gridDim = grid;
  config.blockDim = dim3(threads, 1, 1);
  config.dynamicSmemBytes = smem;
  config.stream = stream;
  config.attrs = &attribute;
  config.numAttrs = grid.x > 1 ? 1 : 0;
}

static bool launch_clusters(const void* kernel, dim3 grid, int threads, int smem,
                            cudaStream_t stream, void** arguments) {
  cudaLaunchConfig_t config{};
  cudaLaunchAttribute attribute{};
  describe_launch(config, attribute, grid, threads, smem, stream);
  if (cudaLaunchKernelExC(&config, kernel, arguments) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

template <int M, int N, int K, int ROWS, int S, int WARPS, int DEPTH>
static bool run_skinny(const Call& c) {
  void (*function)(const bf16*, const bf16*, bf16*) = skinny_kernel<M, N, K, ROWS, S, WARPS, DEPTH>;
  const void* kernel = (const void*)function;
  static bool ready = false;
  if (!ready) {
    if (S > 8) cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    ready = true;
  }
  const bf16* x = c.x;
  const bf16* w = c.w;
  bf16* y = c.y;
  void* arguments[] = {&x, &w, &y};
  return launch_clusters(kernel, dim3(S, N / ROWS, 1), WARPS * 32, 0, c.stream, arguments);
}

static bool make_map(CUtensorMap* map, const bf16* data, int rows, int k, int box_rows) {
  const cuuint64_t sizes[2] = {static_cast<cuuint64_t>(k), static_cast<cuuint64_t>(rows)};
  const cuuint64_t strides[1] = {static_cast<cuuint64_t>(k) * 2};
  const cuuint32_t box[2] = {64, static_cast<cuuint32_t>(box_rows)};
  const cuuint32_t steps[2] = {1, 1};
  return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, const_cast<bf16*>(data),
                                sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                CU_TENSOR_MAP_SWIZZLE_128B,
                                kPromote == 256 ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B
                                                : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

struct Layout {
  int split = 0;
  int stages = 0;
  int smem = 0;
};

// Takes the largest split, up to most_split, whose clusters are all resident together.
// With share_sm, two blocks fit on one SM.
static bool launch_piped(const Call& c, const void* kernel, int bn, int rows, int most_split,
                         bool share_sm) {
  const int groups = (rows + 63) / 64;
  const int threads = groups * 128 + 64;
  const int m_tiles = (c.m + bn - 1) / bn;
  const int n_tiles = (c.n + rows - 1) / rows;
  const int kblocks = c.k / 64;

  static std::map<std::array<int, 3>, Layout> layouts;
  const std::array<int, 3> key = {c.m, c.n, c.k};
  Layout& layout = layouts[key];
  if (layout.split == 0) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 * 1024);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    const int stage_bytes = (rows + bn) * 128;
    const int units = (rows + 15) / 16 * (bn / 8);
    const int budget = (share_sm ? 112 : 227) * 1024;
    for (int split = most_split; split >= 1; --split) {
      const int inbox = split > 1 ? (units + split - 1) / split * split * 512 : 0;
      // wgmma reads whole groups of 64 rows, which may reach past the last stage.
      const int tail = std::max(inbox, std::max(0, groups * 8192 - stage_bytes));
      int stages = (budget - 2048 - tail) / stage_bytes;
      if (stages > kStageCap) stages = kStageCap;
      stages = std::max(2, std::min(stages, (kblocks + split - 1) / split));
      int smem = 2048 + stages * stage_bytes + tail;
      if (!share_sm) smem = std::max(smem, 116 * 1024);
      layout.split = split;
      layout.stages = stages;
      layout.smem = smem;
      if (split == 1) break;
      cudaLaunchConfig_t config{};
      cudaLaunchAttribute attribute{};
      describe_launch(config, attribute, dim3(split, m_tiles, n_tiles), threads, smem, c.stream);
      int clusters = 0;
      if (cudaOccupancyMaxActiveClusters(&clusters, kernel, &config) != cudaSuccess) {
        cudaGetLastError();
        clusters = 0;
      }
      if (clusters >= m_tiles * n_tiles) break;
    }
  }

  alignas(64) CUtensorMap map_w;
  alignas(64) CUtensorMap map_x;
  if (!make_map(&map_w, c.w, c.n, c.k, rows) || !make_map(&map_x, c.x, c.m, c.k, bn)) return false;

  const uint64_t evict_normal = 0x1000000000000000ull;
  const uint64_t evict_first = 0x12F0000000000000ull;
  Params p;
  p.y = c.y;
  p.policy_w = (kEvict != 0 && m_tiles == 1) ? evict_first : evict_normal;
  p.policy_x = (kEvict != 0 && n_tiles == 1) ? evict_first : evict_normal;
  p.m = c.m;
  p.n = c.n;
  p.kblocks = kblocks;
  p.rows = rows;
  p.consumers = groups * 4;
  p.stages = layout.stages;
  p.split = layout.split;
  p.inverse = 65536 / layout.split + 1;
  void* arguments[] = {&map_w, &map_x, &p};
  return launch_clusters(kernel, dim3(layout.split, m_tiles, n_tiles), threads, layout.smem,
                         c.stream, arguments);
}

template <int BN>
static bool run_piped(const Call& c, int rows, int most_split, bool share_sm = false) {
  return launch_piped(c, (const void*)piped_kernel<BN>, BN, rows, most_split, share_sm);
}

static bool run_custom(const Call& c) {
  const auto is = [&](int m, int n, int k) { return c.m == m && c.n == n && c.k == k; };
  if (is(24, 256, 7168)) {
    if (kPlan1 == 0) return run_skinny<24, 256, 7168, 16, 8, 14, 2>(c);
    if (kPlan1 == 1) return run_skinny<24, 256, 7168, 32, 16, 7, 2>(c);
    if (kPlan1 == 2) return run_skinny<24, 256, 7168, 16, 8, 7, 4>(c);
    return run_piped<24>(c, 40, 16);
  }
  if (is(16, 6144, 4096)) {
    if (kPlan2 == 0) return run_piped<16>(c, 48, 1);
    if (kPlan2 == 1) return run_piped<16>(c, 64, 1);
    if (kPlan2 == 2) return run_piped<16>(c, 96, 2);
    return run_skinny<16, 6144, 4096, 48, 1, 8, 4>(c);
  }
  if (is(8, 64, 16384)) {
    if (kPlan3 == 0) return run_skinny<8, 64, 16384, 8, 8, 16, 4>(c);
    if (kPlan3 == 1) return run_skinny<8, 64, 16384, 8, 16, 8, 4>(c);
    return run_skinny<8, 64, 16384, 16, 16, 8, 4>(c);
  }
  if (is(8, 1024, 8192)) {
    if (kPlan4 == 0) return run_skinny<8, 1024, 8192, 16, 2, 16, 6>(c);
    if (kPlan4 == 1) return run_skinny<8, 1024, 8192, 8, 1, 16, 8>(c);
    if (kPlan4 == 2) return run_skinny<8, 1024, 8192, 32, 4, 8, 4>(c);
    if (kPlan4 == 3) return run_piped<8>(c, 40, 4);
    return run_piped<8>(c, 64, 8, true);
  }
  if (is(200, 576, 7168)) {
    if (kPlan5 == 0) return run_piped<72>(c, 120, 8);
    if (kPlan5 == 1) return run_piped<104>(c, 64, 7);
    if (kPlan5 == 2) return run_piped<72>(c, 64, 4);
    return run_piped<104>(c, 96, 10);
  }
  if (is(72, 2880, 2880)) {
    if (kPlan6 == 0) return run_piped<72>(c, 96, 4);
    if (kPlan6 == 1) return run_piped<72>(c, 48, 2);
    if (kPlan6 == 2) return run_piped<72>(c, 80, 3);
    if (kPlan6 == 3) return run_piped<72>(c, 64, 2);
    return false;
  }
  if (is(40, 2112, 7168)) {
    if (kPlan7 == 0) return run_piped<40>(c, 56, 3);
    if (kPlan7 == 1) return run_piped<40>(c, 64, 4);
    if (kPlan7 == 2) return run_piped<40>(c, 72, 4);
    if (kPlan7 == 3) return run_piped<40>(c, 128, 7);
    return run_piped<40>(c, 64, 4, true);
  }
  if (is(384, 256, 7168)) {
    if (kPlan8 == 0) return run_piped<96>(c, 64, 8);
    if (kPlan8 == 1) return run_piped<80>(c, 88, 8);
    if (kPlan8 == 2) return run_piped<64>(c, 64, 5);
    if (kPlan8 == 3) return run_piped<128>(c, 64, 10);
    if (kPlan8 == 4) return run_piped<96>(c, 64, 8, true);
    return false;
  }
  if (is(1100, 128, 2880)) {
    if (kPlan9 == 0) return run_piped<80>(c, 64, 4);
    if (kPlan9 == 1) return run_piped<40>(c, 64, 2);
    if (kPlan9 == 2) return run_piped<40>(c, 128, 4);
    if (kPlan9 == 3) return run_piped<72>(c, 64, 4);
    return run_piped<64>(c, 64, 3);
  }
  return false;
}

// ---------------------------------------------------------------------------------------------
// cuBLASLt

constexpr size_t kWorkspaceBytes = 128 << 20;
constexpr cudaDataType kType = CUDA_R_16BF;

static cublasLtHandle_t library;
static void* workspace;
static cudaStream_t recorder;

/// The library is column-major, so it computes y transposed, from weight and then x.
struct Plan {
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t weight, x, y;
  cublasLtMatmulAlgo_t algo;
  cudaGraphExec_t launches = nullptr;

  Plan(int64_t m, int64_t n, int64_t k) {
    const cublasOperation_t transposed = CUBLAS_OP_T;
    cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                   sizeof transposed);
    cublasLtMatrixLayoutCreate(&weight, kType, k, n, k);
    cublasLtMatrixLayoutCreate(&x, kType, k, m, k);
    cublasLtMatrixLayoutCreate(&y, kType, n, m, n);

    cublasLtMatmulPreference_t wishes;
    cublasLtMatmulPreferenceCreate(&wishes);
    cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &kWorkspaceBytes, sizeof kWorkspaceBytes);
    cublasLtMatmulHeuristicResult_t result;
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic(library, product, weight, x, y, y, wishes, 1, &result, &count);
    cublasLtMatmulPreferenceDestroy(wishes);
    if (count == 0) throw std::runtime_error{"cuBLASLt has no algorithm for this shape"};
    algo = result.algo;
  }
};

void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  const Call call{x, weight, y, static_cast<int>(m), static_cast<int>(n), static_cast<int>(k),
                  stream};
  if (run_custom(call)) return;

  if (library == nullptr) {
    cublasLtCreate(&library);
    cudaMalloc(&workspace, kWorkspaceBytes);
    cudaStreamCreateWithFlags(&recorder, cudaStreamNonBlocking);
  }
  static std::map<std::array<int64_t, 3>, Plan> plans;
  Plan& plan = plans.try_emplace({m, n, k}, m, n, k).first->second;
  const float one = 1;
  const float zero = 0;
  const auto multiply = [&](cudaStream_t on) {
    return cublasLtMatmul(library, plan.product, &one, weight, plan.weight, x, plan.x, &zero, y,
                          plan.y, y, plan.y, &plan.algo, workspace, kWorkspaceBytes, on);
  };
  const auto require_success = [](cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error{cublasLtGetStatusString(status)};
  };
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &capture);
  if (capture != cudaStreamCaptureStatusNone) return require_success(multiply(stream));

  // A split algorithm launches twice. In a graph, the second launch does not wait for the host.
  // The caller's stream may be the default one, which cannot record a graph.
  cudaStreamBeginCapture(recorder, cudaStreamCaptureModeRelaxed);
  const cublasStatus_t status = multiply(recorder);
  cudaGraph_t graph;
  cudaStreamEndCapture(recorder, &graph);
  require_success(status);
  cudaGraphExecUpdateResultInfo update;
  if (plan.launches == nullptr ||
      cudaGraphExecUpdate(plan.launches, graph, &update) != cudaSuccess) {
    cudaGetLastError();
    cudaGraphInstantiate(&plan.launches, graph);
  }
  cudaGraphDestroy(graph);
  cudaGraphLaunch(plan.launches, stream);
}

}  // namespace SPLICE_VARIANT

#pragma pop_macro("ACCS1")
#pragma pop_macro("ACCS10")
#pragma pop_macro("ACCS11")
#pragma pop_macro("ACCS12")
#pragma pop_macro("ACCS13")
#pragma pop_macro("ACCS14")
#pragma pop_macro("ACCS15")
#pragma pop_macro("ACCS16")
#pragma pop_macro("ACCS2")
#pragma pop_macro("ACCS3")
#pragma pop_macro("ACCS4")
#pragma pop_macro("ACCS5")
#pragma pop_macro("ACCS6")
#pragma pop_macro("ACCS7")
#pragma pop_macro("ACCS8")
#pragma pop_macro("ACCS9")
#pragma pop_macro("DEFINE_WGMMA")
#pragma pop_macro("FOUR")
#pragma pop_macro("REGS1")
#pragma pop_macro("REGS10")
#pragma pop_macro("REGS11")
#pragma pop_macro("REGS12")
#pragma pop_macro("REGS13")
#pragma pop_macro("REGS14")
#pragma pop_macro("REGS15")
#pragma pop_macro("REGS16")
#pragma pop_macro("REGS2")
#pragma pop_macro("REGS3")
#pragma pop_macro("REGS4")
#pragma pop_macro("REGS5")
#pragma pop_macro("REGS6")
#pragma pop_macro("REGS7")
#pragma pop_macro("REGS8")
#pragma pop_macro("REGS9")

#elif SPLICE_FAMILY == 2  // variant_229

// cuBLASLt, with a knob for each of the nine attributes that make up one of its algorithms.
// Each is -1 to keep what the heuristic chose. Where the library refuses them together for some
// shape, that shape gets those that it takes one after another.

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <cstdint>
#include <cublasLt.h>
#include <cuda.h>
#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <vector>

namespace SPLICE_VARIANT {

// clang-format off
constexpr int kHeuristic = 0;   // chosen from 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
// These are positions in the lists that the library gives, and wrap round.
constexpr int kAlgorithm = 4;  // chosen from -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
constexpr int kTile = -1;       // chosen from -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
constexpr int kTilePage = 0;    // chosen from 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
constexpr int kStages = 16;     // chosen from -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
constexpr int kCustom = 16;     // chosen from -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
// These are the attributes' own values.
constexpr int kCluster = 2;    // chosen from -1 0 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51
constexpr int kInner = 2;      // chosen from -1 0 1 2 3 4
constexpr int kSplitK = -1;     // chosen from -1 1 2 3 4 5 6 8 12 16 32
constexpr int kReduction = -1;  // chosen from -1 0 1 2 4
constexpr int kSwizzle = 0;    // chosen from -1 0 1
// given kTile >= 0 || kTilePage == 0
// clang-format on

constexpr size_t kWorkspaceBytes = 128 << 20;
constexpr cudaDataType kType = CUDA_R_16BF;

cublasLtHandle_t library;
void* workspace;
cudaStream_t recorder;

template <typename Value>
void set(cublasLtMatmulAlgo_t& algo, cublasLtMatmulAlgoConfigAttributes_t attribute, int choice) {
  const Value value = choice;
  if (choice >= 0) cublasLtMatmulAlgoConfigSetAttribute(&algo, attribute, &value, sizeof value);
}

std::vector<int> supported(const cublasLtMatmulAlgo_t& algo,
                           cublasLtMatmulAlgoCapAttributes_t what) {
  size_t bytes = 0;
  cublasLtMatmulAlgoCapGetAttribute(&algo, what, nullptr, 0, &bytes);
  std::vector<int> values(bytes / sizeof(int));
  if (bytes > 0) cublasLtMatmulAlgoCapGetAttribute(&algo, what, values.data(), bytes, &bytes);
  return values;
}

int pick(const std::vector<int>& values, int position) {
  return position < 0 || values.empty() ? -1 : values[position % values.size()];
}

void (*const kChanges[])(cublasLtMatmulAlgo_t&) = {
    [](cublasLtMatmulAlgo_t& algo) {
      const std::vector<int> most = supported(algo, CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX);
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION,
                    kCustom < 0 || most.empty() ? -1 : kCustom % (most[0] + 1));
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_STAGES_ID,
                    pick(supported(algo, CUBLASLT_ALGO_CAP_STAGES_IDS), kStages));
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint16_t>(algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, kCluster);
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint16_t>(algo, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, kInner);
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<int32_t>(algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, kSplitK);
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, kReduction);
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, kSwizzle);
    },
};

/// The library is column-major, so it computes y transposed, from weight and then x.
struct Plan {
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t weight, x, y;
  cublasLtMatmulAlgo_t algo;
  cudaGraphExec_t launches = nullptr;

  Plan(int64_t m, int64_t n, int64_t k) {
    const cublasOperation_t transposed = CUBLAS_OP_T;
    cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                   sizeof transposed);
    cublasLtMatrixLayoutCreate(&weight, kType, k, n, k);
    cublasLtMatrixLayoutCreate(&x, kType, k, m, k);
    cublasLtMatrixLayoutCreate(&y, kType, n, m, n);
    algo = suggested();
    apply_knobs();
  }

  cublasLtMatmulAlgo_t suggested() const {
    cublasLtMatmulPreference_t wishes;
    cublasLtMatmulPreferenceCreate(&wishes);
    cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &kWorkspaceBytes, sizeof kWorkspaceBytes);
    cublasLtMatmulHeuristicResult_t results[kHeuristic + 1];
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic(library, product, weight, x, y, y, wishes, kHeuristic + 1,
                                   results, &count);
    if (count == 0) throw std::runtime_error{"cuBLASLt has no algorithm for this shape"};
    return results[count - 1].algo;
  }

  bool is_allowed(const cublasLtMatmulAlgo_t& choice) const {
    cublasLtMatmulHeuristicResult_t needs;
    return cublasLtMatmulAlgoCheck(library, product, weight, x, y, y, &choice, &needs) ==
               CUBLAS_STATUS_SUCCESS &&
           needs.workspaceSize <= kWorkspaceBytes;
  }

  /// Most tiles suit only some of the other settings, so the first that does is taken.
  bool adopt(cublasLtMatmulAlgo_t choice, bool with_tile) {
    const std::vector<int> tiles = supported(choice, CUBLASLT_ALGO_CAP_TILE_IDS);
    for (size_t step = 0; step <= (with_tile ? tiles.size() : 0); ++step) {
      set<uint32_t>(choice, CUBLASLT_ALGO_CONFIG_TILE_ID,
                    with_tile ? pick(tiles, 32 * kTilePage + kTile + step) : -1);
      if (!is_allowed(choice)) continue;
      algo = choice;
      return true;
    }
    return false;
  }

  void apply_knobs() {
    cublasLtMatmulAlgo_t whole = algo;
    if (kAlgorithm >= 0) {
      std::vector<int> ids(256);
      int count = 0;
      cublasLtMatmulAlgoGetIds(library, CUBLAS_COMPUTE_32F, CUDA_R_32F, kType, kType, kType, kType,
                               ids.size(), ids.data(), &count);
      ids.resize(count);
      cublasLtMatmulAlgoInit(library, CUBLAS_COMPUTE_32F, CUDA_R_32F, kType, kType, kType, kType,
                             pick(ids, kAlgorithm), &whole);
    }
    for (const auto change : kChanges) change(whole);
    if (adopt(whole, kTile >= 0)) return;

    adopt(algo, kTile >= 0);
    for (const auto change : kChanges) {
      cublasLtMatmulAlgo_t choice = algo;
      change(choice);
      adopt(choice, false);
    }
  }
};

void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  if (library == nullptr) {
    cublasLtCreate(&library);
    cudaMalloc(&workspace, kWorkspaceBytes);
    cudaStreamCreateWithFlags(&recorder, cudaStreamNonBlocking);
  }
  static std::map<std::array<int64_t, 3>, Plan> plans;
  Plan& plan = plans.try_emplace({m, n, k}, m, n, k).first->second;
  const float one = 1;
  const float zero = 0;
  const auto multiply = [&](cudaStream_t on) {
    return cublasLtMatmul(library, plan.product, &one, weight, plan.weight, x, plan.x, &zero, y,
                          plan.y, y, plan.y, &plan.algo, workspace, kWorkspaceBytes, on);
  };
  const auto require_success = [](cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error{cublasLtGetStatusString(status)};
  };
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &capture);
  if (capture != cudaStreamCaptureStatusNone) return require_success(multiply(stream));

  // A split algorithm launches twice. In a graph, the second launch does not wait for the host.
  // The caller's stream may be the default one, which cannot record a graph.
  cudaStreamBeginCapture(recorder, cudaStreamCaptureModeRelaxed);
  const cublasStatus_t status = multiply(recorder);
  cudaGraph_t graph;
  cudaStreamEndCapture(recorder, &graph);
  require_success(status);
  cudaGraphExecUpdateResultInfo update;
  if (plan.launches == nullptr ||
      cudaGraphExecUpdate(plan.launches, graph, &update) != cudaSuccess) {
    cudaGetLastError();
    cudaGraphInstantiate(&plan.launches, graph);
  }
  cudaGraphDestroy(graph);
  cudaGraphLaunch(plan.launches, stream);
}

}  // namespace SPLICE_VARIANT

#endif
