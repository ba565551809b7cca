// The search starts here, and tries the listed values of each marked constant.
#include <cstdint>

// With one sum, each addition waits for the last. Several sums can share a vector register.
constexpr int kSums = 1;    // knob: 1 4 8 16 32 64
constexpr int kUnroll = 1;  // knob: 1 2 4
// require: kSums * kUnroll <= 128

extern "C" void run(const float* x, const float* y, float* out, int64_t rows, int64_t n) {
  for (int64_t row = 0; row < rows; ++row, x += n, y += n) {
    float sums[kSums] = {};
    int64_t i = 0;
#pragma GCC unroll kUnroll
    for (; i + kSums <= n; i += kSums) {
#pragma omp simd
      for (int j = 0; j < kSums; ++j) sums[j] += (x[i + j] - y[i + j]) * (x[i + j] - y[i + j]);
    }
    float sum = 0;
    for (; i < n; ++i) sum += (x[i] - y[i]) * (x[i] - y[i]);
    for (const float part : sums) sum += part;
    out[row] = sum;
  }
}
