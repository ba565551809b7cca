#include "numbers.h"

constexpr int kBlock = 64;

extern "C" void run(const float* x, const float* gamma, const float* beta, float eps, float* y,
                    int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* in = x + row * cols;
    float total = 0;
    for (int64_t first = 0; first < cols; first += kBlock) {
      const int64_t end = lesser(first + kBlock, cols);
      float part = 0;
      for (int64_t j = first; j < end; ++j) {
        part += in[j];
      }
      total += part;
    }
    const float mean = total / cols;
    float squares = 0;
    for (int64_t j = 0; j < cols; ++j) {
      const float centred = in[j] - mean;
      squares += centred * centred;
    }
    const float scale = 1 / sqrtf(squares / cols + eps);
    for (int64_t j = 0; j < cols; ++j) {
      y[row * cols + j] = (in[j] - mean) * scale * gamma[j] + beta[j];
    }
  }
}
