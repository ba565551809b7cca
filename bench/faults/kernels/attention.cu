#include "numbers.h"

constexpr int kHead = 32;
constexpr int kWarps = 4;
constexpr float kScale = 0.17677670f;

__global__ void attend(const bf16* q, const bf16* k, const bf16* v, const int32_t* lengths, bf16* y,
                       int64_t context) {
  __shared__ float peaks[kWarps];
  __shared__ float totals[kWarps];
  __shared__ float sums[kWarps][kHead];
  const int lane = threadIdx.x;
  const int warp = threadIdx.y;
  const int64_t item = blockIdx.x;
  const int64_t length = lengths[item];
  const float query = widen(q[item * kHead + lane]) * kScale;
  float peak = kLowest;
  float total = 0;
  float sum = 0;
  for (int64_t key = warp; key < length; key += kWarps) {
    const int64_t at = (item * context + key) * kHead + lane;
    float score = query * widen(k[at]);
    for (int level = 0; level < 5; ++level) {
      score += __shfl_xor_sync(~0u, score, 1 << level);
    }
    const float top = higher(peak, score);
    const float fade = expf(peak - top);
    const float share = expf(score - top);
    peak = top;
    total = total * fade;
    total += share;
    sum = sum * fade;
    sum += share * widen(v[at]);
  }
  peaks[warp] = peak;
  totals[warp] = total;
  sums[warp][lane] = sum;
  __syncthreads();
  for (int other = 0; other < kWarps; ++other) {
    peak = higher(peak, peaks[other]);
  }
  float above = 0;
  float below = 0;
  for (int other = 0; other < kWarps; ++other) {
    const float weight = expf(peaks[other] - peak);
    above += weight * sums[other][lane];
    below += weight * totals[other];
  }
  if (warp == 0) y[item * kHead + lane] = to_bf16(above / below);
}

extern "C" void run(const bf16* q, const bf16* k, const bf16* v, const int32_t* lengths, bf16* y,
                    int64_t batch, int64_t context, cudaStream_t stream) {
  attend<<<batch, dim3(kHead, kWarps), 0, stream>>>(q, k, v, lengths, y, context);
}
