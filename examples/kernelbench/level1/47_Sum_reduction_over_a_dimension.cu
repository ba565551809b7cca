#include <cuda_runtime.h>
#include <cstdint>

constexpr int kThreads = 256;    // knob: 256 512
constexpr int kStages = 3;       // knob: 2 3 4 6 8
constexpr int kBlocksPerSm = 2;  // knob: 1 2 3 4
constexpr int kLen = 128;        // knob: 32 64 128 256
constexpr int kTailLen = 32;     // knob: 8 16 32
constexpr int kHint = 0;         // knob: 0 1
// require: kStages * kBlocksPerSm <= 12
// require: kStages * kBlocksPerSm >= 3

constexpr int kBatch = 128;
constexpr int kCols = 4095;
constexpr int kChunk = 4096;   // floats per chunk
constexpr int kChunks = 4095;  // chunks per batch
constexpr int kChunkBytes = kChunk * 4;
constexpr int kPer = kChunk / kThreads;

// The last batches are cut into short blocks, so that all SMs finish together.
constexpr int kTailBatches = 2 + kLen * kBlocksPerSm / 48;
constexpr int kBigBatches = kBatch - kTailBatches;
constexpr int kBigPerBatch = (kChunks + kLen - 1) / kLen;
constexpr int kTailPerBatch = (kChunks + kTailLen - 1) / kTailLen;
constexpr int kBigBlocks = kBigBatches * kBigPerBatch;
constexpr int kGrid = kBigBlocks + kTailBatches * kTailPerBatch;

// Shared memory is padded to cap the number of resident blocks.
constexpr int kSmemNeed = kStages * kChunkBytes + 128;
constexpr int kSmemPad = 233472 / (kBlocksPerSm + 1) / 128 * 128;
constexpr int kSmem = kSmemNeed > kSmemPad ? kSmemNeed : kSmemPad;

__device__ __forceinline__ void issue_chunk(uint32_t dst, const float* src, uint32_t bar,
                                            uint64_t policy) {
  const uint32_t bytes = kChunkBytes;
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :
               : "r"(bar), "r"(bytes)
               : "memory");
  if constexpr (kHint == 1) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
        "[%0], [%1], %2, [%3], %4;"
        :
        : "r"(dst), "l"(src), "r"(bytes), "r"(bar), "l"(policy)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1], %2, [%3];"
        :
        : "r"(dst), "l"(src), "r"(bytes), "r"(bar)
        : "memory");
  }
}

__device__ __forceinline__ void wait_bar(uint32_t bar, uint32_t parity) {
  uint32_t ok;
  do {
    asm volatile(
        "{\n"
        ".reg .pred p;\n"
        "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n"
        "selp.u32 %0, 1, 0, p;\n"
        "}\n"
        : "=r"(ok)
        : "r"(bar), "r"(parity)
        : "memory");
  } while (!ok);
}

__global__ void zero_kernel(float4* out) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kBatch * kCols / 4;
       i += gridDim.x * blockDim.x) {
    out[i] = make_float4(0.f, 0.f, 0.f, 0.f);
  }
}

__global__ void __launch_bounds__(kThreads, kBlocksPerSm)
sum_kernel(const float* __restrict__ x, float* out) {
  extern __shared__ __align__(128) float ring[];
  const int t = threadIdx.x;
  const int id = blockIdx.x;

  int b, k0, n;
  if (id < kBigBlocks) {
    b = id / kBigPerBatch;
    k0 = (id % kBigPerBatch) * kLen;
    n = kLen;
  } else {
    const int r = id - kBigBlocks;
    b = kBigBatches + r / kTailPerBatch;
    k0 = (r % kTailPerBatch) * kTailLen;
    n = kTailLen;
  }
  if (n > kChunks - k0) n = kChunks - k0;

  const float* src = x + ((size_t)b * kChunks + k0) * kChunk;
  const uint32_t base = (uint32_t)__cvta_generic_to_shared(ring);
  const uint32_t bars = base + kStages * kChunkBytes;

  uint64_t policy = 0;
  if constexpr (kHint == 1) {
    asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  }

  if (t == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" : : "r"(bars + 8 * s) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      if (s < n) {
        issue_chunk(base + s * kChunkBytes, src + (size_t)s * kChunk, bars + 8 * s, policy);
      }
    }
  }
  __syncthreads();

  // Element i of chunk k0 + d belongs to column (k0 + d + i) % 4095.
  // Accumulator j of thread t owns the skewed position d + i = t + j * kThreads.
  float acc[kPer + 1];
#pragma unroll
  for (int j = 0; j <= kPer; ++j) acc[j] = 0.f;

  int stage = 0;
  uint32_t parity = 0;
#pragma unroll 1
  for (int d = 0; d < n; ++d) {
    wait_bar(bars + 8 * stage, parity);
    const int o = stage * kChunk + t - d;
    const bool wrapped = t < d;
    const float edge = ring[wrapped ? o + kChunk : o];
#pragma unroll
    for (int j = 1; j < kPer; ++j) acc[j] += ring[o + j * kThreads];
    acc[0] += wrapped ? 0.f : edge;
    acc[kPer] += wrapped ? edge : 0.f;
    __syncthreads();
    if (t == 0 && d + kStages < n) {
      issue_chunk(base + stage * kChunkBytes, src + (size_t)(d + kStages) * kChunk,
                  bars + 8 * stage, policy);
    }
    if (++stage == kStages) {
      stage = 0;
      parity ^= 1;
    }
  }

  // The output must have been zeroed before anything is added to it.
  asm volatile("griddepcontrol.wait;" ::: "memory");

  float* dst = out + b * kCols;
#pragma unroll
  for (int j = 0; j < kPer; ++j) {
    atomicAdd(dst + (k0 + t + j * kThreads) % kCols, acc[j]);
  }
  if (t < n - 1) atomicAdd(dst + (k0 + t + kChunk) % kCols, acc[kPer]);
}

extern "C" void run(const float* x, float* out, cudaStream_t stream) {
  cudaFuncSetAttribute(sum_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSmem);
  cudaFuncSetAttribute(sum_kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 100);
  cudaFuncSetAttribute(zero_kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 100);

  cudaLaunchAttribute attr[1];
  attr[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attr[0].val.programmaticStreamSerializationAllowed = 1;

  cudaLaunchConfig_t cfg = {};
  cfg.gridDim = dim3(kGrid);
  cfg.blockDim = dim3(kThreads);
  cfg.dynamicSmemBytes = kSmem;
  cfg.stream = stream;
  cfg.attrs = attr;
  cfg.numAttrs = 1;

  zero_kernel<<<128, 256, 0, stream>>>(reinterpret_cast<float4*>(out));
  cudaLaunchKernelEx(&cfg, sum_kernel, x, out);
}
