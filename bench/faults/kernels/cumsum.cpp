#include "numbers.h"

constexpr int kBlock = 32;

extern "C" void run(const float* x, const float* initial, float* y, int64_t rows, int64_t cols) {
  const int64_t blocks = (cols + kBlock - 1) / kBlock;
  for (int64_t row = 0; row < rows; ++row) {
    float carry = initial[row];
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = row * cols + block * kBlock;
      const int64_t width = lesser(kBlock, cols - block * kBlock);
      float within[kBlock] = {};
      float sum = 0;
      for (int64_t j = 0; j < width; ++j) {
        sum += x[first + j];
        within[j] = sum;
      }
      for (int64_t j = 0; j < width; ++j) {
        y[first + j] = within[j] + carry;
      }
      carry += sum;
    }
  }
}
