#include "numbers.h"

extern "C" void run(const float* x, const bool* mask, float scale, float* y, int64_t rows,
                    int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = row * cols;
    float peak = kLowest;
    for (int64_t j = 0; j < cols; ++j) {
      if (mask[first + j]) peak = higher(peak, x[first + j] * scale);
    }
    float total = 0;
    for (int64_t j = 0; j < cols; ++j) {
      const float share = mask[first + j] ? expf(x[first + j] * scale - peak) : 0.0f;
      y[first + j] = share;
      total += share;
    }
    const float inverse = total > 0 ? 1 / total : 0.0f;
    for (int64_t j = 0; j < cols; ++j) {
      y[first + j] = y[first + j] * inverse;
    }
  }
}
