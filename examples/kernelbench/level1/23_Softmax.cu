#include <cuda_runtime.h>
#include <cfloat>
#include <cstdint>

constexpr int kThreads = 512;  // knob: 128 256 512
constexpr int kReg = 8;       // knob: 4 8 12 16 24
constexpr int kSm = 8;         // knob: 0 4 8
constexpr int kSpare = 16;     // knob: 16 24 32
constexpr int kLoadHint = 3;   // knob: 0 1 2 3
constexpr int kStoreHint = 1;  // knob: 0 1
// require: 98304 % (kThreads * (kReg + kSm)) == 0
// require: kThreads * (kReg + kSm) >= 1024
// require: kThreads * (kReg * 4 + kSpare) <= 32768

constexpr int kRows = 4096;
constexpr int kRowVecs = 98304;                  // float4 per row
constexpr int kChunk = kThreads * (kReg + kSm);  // float4 per block
constexpr int kParts = kRowVecs / kChunk;        // blocks per row
constexpr int kWarps = kThreads / 32;
constexpr int kSmemBytes = kThreads * kSm * 16;
constexpr int kByRegs = 65536 / (kThreads * (kReg * 4 + kSpare));
constexpr int kBySmem = (227 * 1024) / (kSmemBytes + 1280);
constexpr int kMinBlocks = kByRegs < kBySmem ? kByRegs : kBySmem;

__device__ __forceinline__ float exp_neg(float d) {
  float r;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(d * 1.4426950408889634f));
  return r;
}

__device__ __forceinline__ float4 load_vec(const float4* p) {
  float4 v;
  if constexpr (kLoadHint == 0) {
    v = __ldg(p);
  } else if constexpr (kLoadHint == 1) {
    v = __ldcs(p);
  } else if constexpr (kLoadHint == 2) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(p));
  } else {
    v = __ldcg(p);
  }
  return v;
}

__device__ __forceinline__ void store_vec(float4* p, float4 v) {
  if constexpr (kStoreHint == 0) {
    *p = v;
  } else {
    __stcs(p, v);
  }
}

__device__ __forceinline__ float warp_max(float v) {
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffffu, v, o));
  return v;
}

__device__ __forceinline__ float warp_sum(float v) {
#pragma unroll
  for (int o = 16; o > 0; o >>= 1) v += __shfl_xor_sync(0xffffffffu, v, o);
  return v;
}

__device__ __forceinline__ float max4(float4 v) {
  return fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w));
}

__device__ __forceinline__ float sum4(float4 v) { return (v.x + v.y) + (v.z + v.w); }

__device__ __forceinline__ float4 exp4(float4 v, float m) {
  return make_float4(exp_neg(v.x - m), exp_neg(v.y - m), exp_neg(v.z - m), exp_neg(v.w - m));
}

__device__ __forceinline__ float4 mul4(float4 v, float c) {
  return make_float4(v.x * c, v.y * c, v.z * c, v.w * c);
}

__device__ __forceinline__ void merge(float& m, float& s, float pm, float ps) {
  const float n = fmaxf(m, pm);
  s = s * exp_neg(m - n) + ps * exp_neg(pm - n);
  m = n;
}

__global__ void __launch_bounds__(kThreads, kMinBlocks)
softmax_split(const float4* __restrict__ x, float4* __restrict__ out,
              unsigned long long* slots, unsigned tag) {
  extern __shared__ float4 stage[];
  __shared__ float warpM[kWarps];
  __shared__ float warpS[kWarps];
  __shared__ float rowM;
  __shared__ float rowInv;

  const unsigned tid = threadIdx.x;
  const float4* src = x + (size_t)blockIdx.x * kChunk + tid;

  if constexpr (kSm > 0) {
    const unsigned sa = (unsigned)__cvta_generic_to_shared(stage + tid);
#pragma unroll
    for (int i = 0; i < kSm; ++i) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                   :
                   : "r"(sa + (unsigned)(i * kThreads * 16)), "l"(src + i * kThreads)
                   : "memory");
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  float4 v[kReg];
#pragma unroll
  for (int i = 0; i < kReg; ++i) v[i] = load_vec(src + (kSm + i) * kThreads);

  float m = -FLT_MAX;
#pragma unroll
  for (int i = 0; i < kReg; ++i) m = fmaxf(m, max4(v[i]));

  if constexpr (kSm > 0) {
    // Each thread reads only what it copied itself.
    asm volatile("cp.async.wait_group 0;" ::: "memory");
#pragma unroll 1
    for (int i = 0; i < kSm; ++i) m = fmaxf(m, max4(stage[i * kThreads + tid]));
  }
  m = warp_max(m);

  float s = 0.f;
#pragma unroll
  for (int i = 0; i < kReg; ++i) {
    v[i] = exp4(v[i], m);
    s += sum4(v[i]);
  }
  if constexpr (kSm > 0) {
#pragma unroll 1
    for (int i = 0; i < kSm; ++i) s += sum4(exp4(stage[i * kThreads + tid], m));
  }
  s = warp_sum(s);

  if ((tid & 31) == 0) {
    warpM[tid >> 5] = m;
    warpS[tid >> 5] = s;
  }
  __syncthreads();

  if (tid < 32) {
    const float wm = tid < kWarps ? warpM[tid] : -FLT_MAX;
    const float ws = tid < kWarps ? warpS[tid] : 0.f;
    const float bm = warp_max(wm);
    const float bs = warp_sum(ws * exp_neg(wm - bm));
    if (tid == 0) {
      // Data and ready tag share one atomic 64-bit word, so no fence is needed.
      const unsigned long long word = ((unsigned long long)__float_as_uint(bm) << 32) |
                                      (unsigned long long)((__float_as_uint(bs) & ~3u) | tag);
      asm volatile("st.relaxed.gpu.global.u64 [%0], %1;"
                   :
                   : "l"(slots + blockIdx.x), "l"(word)
                   : "memory");
    }
    __syncwarp();

    const unsigned first = (blockIdx.x / kParts) * kParts;
    float am = -FLT_MAX, as = 0.f;
#pragma unroll 1
    for (unsigned p = first + tid; p < first + kParts; p += 32) {
      unsigned long long word;
      int tries = 1 << 16;
#pragma unroll 1
      while (true) {
        asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                     : "=l"(word)
                     : "l"(slots + p)
                     : "memory");
        if (((unsigned)word & 3u) == tag || --tries == 0) break;
        __nanosleep(64);
      }
      if (((unsigned)word & 3u) == tag) {
        merge(am, as, __uint_as_float((unsigned)(word >> 32)), __uint_as_float((unsigned)word));
      } else {
        // Progress under any block schedule: reduce the missing chunk here.
        const float* q = reinterpret_cast<const float*>(x + (size_t)p * kChunk);
#pragma unroll 1
        for (int j = 0; j < kChunk * 4; ++j) merge(am, as, __ldg(q + j), 1.f);
      }
    }
    __syncwarp();
    const float gm = warp_max(am);
    const float gs = warp_sum(as * exp_neg(am - gm));
    if (tid == 0) {
      rowM = gm;
      rowInv = __fdividef(1.f, gs);
    }
  }
  __syncthreads();

  const float scale = exp_neg(m - rowM) * rowInv;
  float4* dst = out + (size_t)blockIdx.x * kChunk + tid;
#pragma unroll
  for (int i = 0; i < kReg; ++i) store_vec(dst + (kSm + i) * kThreads, mul4(v[i], scale));
  if constexpr (kSm > 0) {
#pragma unroll
    for (int i = 0; i < kSm; ++i)
      store_vec(dst + i * kThreads, mul4(exp4(stage[i * kThreads + tid], m), scale));
  }
}

extern "C" void run(const float* x, float* out, cudaStream_t stream) {
  static unsigned long long* slots = nullptr;
  constexpr size_t bytes = (size_t)kRows * kParts * sizeof(unsigned long long);
  if (!slots) {
    cudaMalloc(&slots, bytes);
    if (kSmemBytes > 0) {
      cudaFuncSetAttribute(softmax_split, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmemBytes);
    }
  }
  // The slots are cleared on the stream, so that a replay of a graph accepts no older words.
  cudaMemsetAsync(slots, 0, bytes, stream);
  constexpr unsigned tag = 1;
  softmax_split<<<kRows * kParts, kThreads, kSmemBytes, stream>>>(
      reinterpret_cast<const float4*>(x), reinterpret_cast<float4*>(out), slots, tag);
}
