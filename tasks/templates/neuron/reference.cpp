// Defines the right answer. It is written to be plain, not fast.
#include <cstdint>

extern "C" void run(float alpha, const float* x, const float* y, float* out, int64_t n) {
  for (int64_t i = 0; i < 128 * n; ++i) out[i] = alpha * x[i] + y[i];
}
