#include "numbers.h"

constexpr int kHead = 32;
constexpr float kScale = 0.17677670f;

extern "C" void run(const bf16* q, const bf16* k, const bf16* v, const int32_t* lengths, bf16* y,
                    int64_t batch, int64_t context) {
  for (int64_t item = 0; item < batch; ++item) {
    const int64_t length = lengths[item];
    float peak = kLowest;
    float total = 0;
    float sums[kHead] = {};
    for (int64_t key = 0; key < length; ++key) {
      const int64_t at = (item * context + key) * kHead;
      float dot = 0;
      for (int d = 0; d < kHead; ++d) {
        dot += widen(q[item * kHead + d]) * widen(k[at + d]);
      }
      const float score = dot * kScale;
      const float top = higher(peak, score);
      const float fade = expf(peak - top);
      const float share = expf(score - top);
      peak = top;
      total = total * fade;
      total += share;
      for (int d = 0; d < kHead; ++d) {
        sums[d] = sums[d] * fade;
        sums[d] += share * widen(v[at + d]);
      }
    }
    for (int d = 0; d < kHead; ++d) {
      y[item * kHead + d] = to_bf16(sums[d] / total);
    }
  }
}
