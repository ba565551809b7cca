// It runs on the host, in double precision.
#include <cstdint>

extern "C" void run(const float* x, float eps, float* y, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row, x += cols, y += cols) {
    double squares = 0;
    for (int64_t j = 0; j < cols; ++j) squares += double{x[j]} * x[j];
    const double scale = 1 / __builtin_sqrt((squares / static_cast<double>(cols)) + eps);
    for (int64_t j = 0; j < cols; ++j) y[j] = static_cast<float>(x[j] * scale);
  }
}
