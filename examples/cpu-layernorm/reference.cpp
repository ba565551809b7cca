#include <cmath>
#include <cstdint>

extern "C" void run(const float* x, const float* gamma, const float* beta, float eps, float* y,
                    int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row, x += cols, y += cols) {
    double mean = 0;
    for (int64_t j = 0; j < cols; ++j) mean += x[j];
    mean /= cols;
    double variance = 0;
    for (int64_t j = 0; j < cols; ++j) variance += (x[j] - mean) * (x[j] - mean);
    const double scale = 1 / std::sqrt(variance / cols + eps);
    for (int64_t j = 0; j < cols; ++j) {
      y[j] = static_cast<float>((x[j] - mean) * scale * gamma[j] + beta[j]);
    }
  }
}
