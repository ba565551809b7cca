// Defines the right answer. It is written to be plain, not fast.
#include <cstdint>

extern "C" void run(const float* x, const float* y, float* out, int64_t rows, int64_t n) {
  for (int64_t row = 0; row < rows; ++row) {
    float sum = 0;
    for (int64_t i = row * n; i < (row + 1) * n; ++i) sum += (x[i] - y[i]) * (x[i] - y[i]);
    out[row] = sum;
  }
}
