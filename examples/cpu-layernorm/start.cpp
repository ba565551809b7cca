// Three passes over each row: mean, variance, output. Sums are kept in separate lanes, because the
// compiler may not reorder floating-point additions by itself.
#include <cstdint>

constexpr int kLanes = 8;          // knob: 4 8 16 32 64
constexpr int kRows = 1;           // knob: 1 2 4 8
constexpr int kUnroll = 1;         // knob: 1 2 4
constexpr bool kFoldTail = false;  // knob: false true

// The mean of term(x) over a row.
template <typename Term>
static float average(const float* x, int64_t cols, Term term) {
  float lanes[kLanes] = {};
  const int64_t whole = cols - cols % kLanes;
#pragma GCC unroll kUnroll
  for (int64_t j = 0; j < whole; j += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += term(x[j + lane]);
  }
  float sum = 0;
  if constexpr (kFoldTail) {
    for (int64_t j = whole; j < cols; ++j) lanes[j - whole] += term(x[j]);
  } else {
    for (int64_t j = whole; j < cols; ++j) sum += term(x[j]);
  }
#pragma omp simd reduction(+ : sum)
  for (int lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return sum / cols;
}

// Each pass covers several rows, so that one row's reduction can overlap the next row's loads.
static void normalise(const float* x, const float* gamma, const float* beta, float eps, float* y,
                      int64_t rows, int64_t cols) {
  float means[kRows];
  float scales[kRows];
  for (int64_t i = 0; i < rows; ++i) {
    means[i] = average(x + i * cols, cols, [](float value) { return value; });
  }
  for (int64_t i = 0; i < rows; ++i) {
    const auto squared = [mean = means[i]](float value) { return (value - mean) * (value - mean); };
    scales[i] = 1 / __builtin_sqrtf(average(x + i * cols, cols, squared) + eps);
  }
  for (int64_t i = 0; i < rows; ++i, x += cols, y += cols) {
#pragma omp simd
    for (int64_t j = 0; j < cols; ++j) y[j] = (x[j] - means[i]) * scales[i] * gamma[j] + beta[j];
  }
}

extern "C" void run(const float* x, const float* gamma, const float* beta, float eps, float* y,
                    int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; row += kRows) {
    const int64_t count = rows - row < kRows ? rows - row : kRows;
    normalise(x + row * cols, gamma, beta, eps, y + row * cols, count, cols);
  }
}
