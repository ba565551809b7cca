#include "numbers.h"

constexpr int kLanes = 4;

extern "C" void run(const bf16* x, const bf16* norm_weight, float eps, bf16* y, int64_t rows,
                    int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    const bf16* in = x + row * cols;
    float lanes[kLanes] = {};
    int64_t j = 0;
    for (; j + kLanes <= cols; j += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const float value = widen(in[j + lane]);
        lanes[lane] += value * value;
      }
    }
    float squares = 0;
    for (int64_t rest = j; rest < cols; ++rest) {
      squares += widen(in[rest]) * widen(in[rest]);
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      squares += lanes[lane];
    }
    const float scale = 1 / sqrtf(squares / cols + eps);
    for (int64_t col = 0; col < cols; ++col) {
      y[row * cols + col] = to_bf16(widen(in[col]) * scale * widen(norm_weight[col]));
    }
  }
}
