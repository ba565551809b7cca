#include "numbers.h"

constexpr int kTile = 4;

extern "C" void run(const f16* x, const f16* weight, const f16* bias, float alpha, f16* y,
                    int64_t m, int64_t n, int64_t k) {
  const int64_t tiles = (n + kTile - 1) / kTile;
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t first = tile * kTile;
      const int64_t width = lesser(kTile, n - first);
      float sums[kTile] = {};
      for (int64_t p = 0; p < k; ++p) {
        const float factor = widen(x[row * k + p]);
        for (int64_t j = 0; j < width; ++j) {
          sums[j] += factor * widen(weight[(first + j) * k + p]);
        }
      }
      for (int64_t j = 0; j < width; ++j) {
        y[row * n + first + j] = to_f16(sums[j] * alpha + widen(bias[first + j]));
      }
    }
  }
}
