#include <cuda_runtime.h>
#include <stdint.h>

constexpr int kCluster = 2;    // knob: 2 4 8 16
constexpr int kThreads = 512;  // knob: 128 256 512 1024
constexpr int kLoadHint = 4;   // knob: 0 1 2 3 4
constexpr int kStoreHint = 1;  // knob: 0 1
constexpr int kMaxBlocks = 3;  // knob: 0 3 4 5 6
constexpr int kPolicy = 2;     // knob: 0 1 2
// require: kCluster * kThreads >= 1024 && kCluster * kThreads <= 4096
// require: kMaxBlocks * kThreads < 2048

constexpr int kRows = 32768;
constexpr int kRowVecs = 8192;
constexpr int kSlice = kRowVecs / kCluster;
constexpr int kVec = kSlice / kThreads;
constexpr int kWarps = kThreads / 32;
constexpr int kRegThreads = kVec <= 2 ? 2048 : (kVec == 4 ? 1536 : 1024);
constexpr int kMinBlocks = kRegThreads / kThreads;
constexpr unsigned kFull = 0xffffffffu;

__device__ __forceinline__ float4 load_vec(const float4* p) {
  float4 v;
  if constexpr (kLoadHint == 0) {
    asm volatile("ld.global.nc.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(p));
  } else if constexpr (kLoadHint == 1) {
    asm volatile("ld.global.cs.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(p));
  } else if constexpr (kLoadHint == 2) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(p));
  } else if constexpr (kLoadHint == 3) {
    asm volatile("ld.global.cg.v4.f32 {%0,%1,%2,%3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(p));
  } else {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("ld.global.nc.L2::cache_hint.v4.f32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(p), "l"(policy));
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

__device__ __forceinline__ uint32_t peer_address(uint32_t local, uint32_t rank) {
  uint32_t r;
  asm volatile("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(r) : "r"(local), "r"(rank));
  return r;
}

__global__ void __launch_bounds__(kThreads, kMinBlocks)
cluster_scan(const float4* __restrict__ x, float4* __restrict__ out) {
  __shared__ __align__(8) uint64_t bar;
  __shared__ float parts[kCluster];
  __shared__ float warp_totals[kWarps];

  const int tid = threadIdx.x;
  const int lane = tid & 31;
  const int warp = tid >> 5;
  const int rank = blockIdx.x % kCluster;
  const uint32_t bar_addr = (uint32_t)__cvta_generic_to_shared(&bar);
  const size_t base = (size_t)blockIdx.x * kSlice + warp * (32 * kVec) + lane;

  // The barrier completes once every earlier rank has delivered its total.
  if (tid == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(bar_addr) : "memory");
    if (rank > 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                   ::"r"(bar_addr), "r"(rank * 4) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");

  float4 v[kVec];
#pragma unroll
  for (int i = 0; i < kVec; ++i) v[i] = load_vec(x + base + i * 32);

  // Scan this warp's contiguous segment.
  float carry = 0.f;
#pragma unroll
  for (int i = 0; i < kVec; ++i) {
    v[i].y += v[i].x;
    v[i].z += v[i].y;
    v[i].w += v[i].z;
    float s = v[i].w;
#pragma unroll
    for (int d = 1; d < 32; d <<= 1) {
      const float t = __shfl_up_sync(kFull, s, d);
      if (lane >= d) s += t;
    }
    const float prev = __shfl_up_sync(kFull, s, 1);
    const float e = lane == 0 ? carry : carry + prev;
    carry += __shfl_sync(kFull, s, 31);
    v[i].x += e;
    v[i].y += e;
    v[i].z += e;
    v[i].w += e;
  }
  if (lane == 0) warp_totals[warp] = carry;
  __syncthreads();
  // Every peer has started and initialised its barrier.
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");

  if (warp == 0) {
    float total = lane < kWarps ? warp_totals[lane] : 0.f;
#pragma unroll
    for (int d = 16; d > 0; d >>= 1) total += __shfl_xor_sync(kFull, total, d);
    if (lane > rank && lane < kCluster) {
      const uint32_t dst = peer_address((uint32_t)__cvta_generic_to_shared(&parts[rank]), lane);
      const uint32_t dst_bar = peer_address(bar_addr, lane);
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                   ::"r"(dst), "r"(__float_as_uint(total)), "r"(dst_bar) : "memory");
    }
    __syncwarp();
  }

  float offset = lane < warp ? warp_totals[lane] : 0.f;
  if (rank > 0) {
    uint32_t ready;
    do {
      asm volatile(
          "{\n"
          ".reg .pred p;\n"
          "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
          "selp.u32 %0, 1, 0, p;\n"
          "}\n"
          : "=r"(ready) : "r"(bar_addr), "r"(0) : "memory");
    } while (!ready);
    if (lane < rank) offset += ((volatile float*)parts)[lane];
  }
#pragma unroll
  for (int d = 16; d > 0; d >>= 1) offset += __shfl_xor_sync(kFull, offset, d);

#pragma unroll
  for (int i = 0; i < kVec; ++i) {
    store_vec(out + base + i * 32,
              make_float4(v[i].x + offset, v[i].y + offset, v[i].z + offset, v[i].w + offset));
  }
}

extern "C" void run(const float* x, float* out, cudaStream_t stream) {
  // Optional cap on resident blocks: padding inside a 64 KiB carveout keeps L1 large.
  constexpr int divisor = kMaxBlocks > 0 ? kMaxBlocks : 1;
  constexpr int pad = kMaxBlocks > 0 ? ((65536 / divisor - 1536) / 256) * 256 : 0;
  if (kCluster > 8) {
    cudaFuncSetAttribute(cluster_scan, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }
  if (kMaxBlocks > 0) {
    cudaFuncSetAttribute(cluster_scan, cudaFuncAttributePreferredSharedMemoryCarveout, 27);
  }

  cudaLaunchAttribute attrs[2] = {};
  attrs[0].id = cudaLaunchAttributeClusterDimension;
  attrs[0].val.clusterDim.x = kCluster;
  attrs[0].val.clusterDim.y = 1;
  attrs[0].val.clusterDim.z = 1;
  attrs[1].id = cudaLaunchAttributeClusterSchedulingPolicyPreference;
  attrs[1].val.clusterSchedulingPolicyPreference =
      kPolicy == 1 ? cudaClusterSchedulingPolicySpread : cudaClusterSchedulingPolicyLoadBalancing;

  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(kRows * kCluster, 1, 1);
  config.blockDim = dim3(kThreads, 1, 1);
  config.dynamicSmemBytes = pad;
  config.stream = stream;
  config.attrs = attrs;
  config.numAttrs = kPolicy == 0 ? 1 : 2;
  cudaLaunchKernelEx(&config, cluster_scan, reinterpret_cast<const float4*>(x),
                     reinterpret_cast<float4*>(out));
}
