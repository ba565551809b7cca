// A block for each query head. Its warps take the keys in turn, each with a running softmax.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kHeads = 32;
constexpr int kGroup = 4;
constexpr int kHeadSize = 128;
constexpr int kWarps = 32;

__global__ void attend(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                       __nv_bfloat16* out, int64_t context) {
  __shared__ float peaks[kWarps], totals[kWarps], sums[kWarps][kHeadSize];
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int64_t head = blockIdx.x * kHeadSize;
  float peak = -INFINITY, total = 0, sum[4] = {};
  for (int64_t key = warp; key < context; key += kWarps) {
    const int64_t at = (blockIdx.x / kGroup * context + key) * kHeadSize + 4 * lane;
    float score = 0;
    for (int i = 0; i < 4; ++i) score += float{q[head + 4 * lane + i]} * float{k[at + i]};
    for (int step = 16; step > 0; step /= 2) score += __shfl_xor_sync(~0u, score, step);
    score *= rsqrtf(kHeadSize);
    const float fade = __expf(fminf(peak - score, 0));
    peak = fmaxf(peak, score);
    const float share = __expf(score - peak);
    total = total * fade + share;
    for (int i = 0; i < 4; ++i) sum[i] = sum[i] * fade + share * float{v[at + i]};
  }
  peaks[warp] = peak;
  totals[warp] = total;
  for (int i = 0; i < 4; ++i) sums[warp][4 * lane + i] = sum[i];
  __syncthreads();
  if (threadIdx.x >= kHeadSize) return;

  for (const float each : peaks) peak = fmaxf(peak, each);
  float above = 0, below = 0;
  for (int i = 0; i < kWarps; ++i) {
    above += __expf(peaks[i] - peak) * sums[i][threadIdx.x];
    below += __expf(peaks[i] - peak) * totals[i];
  }
  out[head + threadIdx.x] = above / below;
}

extern "C" void run(const __nv_bfloat16* q, const __nv_bfloat16* k, const __nv_bfloat16* v,
                    __nv_bfloat16* out, int64_t batch, int64_t context, cudaStream_t stream) {
  attend<<<batch * kHeads, 32 * kWarps, 0, stream>>>(q, k, v, out, context);
}
