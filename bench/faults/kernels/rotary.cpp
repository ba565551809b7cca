#include "numbers.h"

constexpr int kHalf = 16;
constexpr int kHead = 32;

extern "C" void run(const bf16* x, const float* cosines, const float* sines,
                    const int64_t* positions, bf16* y, int64_t tokens, int64_t heads) {
  for (int64_t token = 0; token < tokens; ++token) {
    const int64_t position = positions[token];
    for (int64_t head = 0; head < heads; ++head) {
      const int64_t at = (token * heads + head) * kHead;
      for (int d = 0; d < kHalf; ++d) {
        const float cosine = cosines[position * kHalf + d];
        const float sine = sines[position * kHalf + d];
        const float low = widen(x[at + d]);
        const float high = widen(x[at + kHalf + d]);
        y[at + d] = to_bf16(low * cosine - high * sine);
        y[at + kHalf + d] = to_bf16(high * cosine + low * sine);
      }
    }
  }
}
