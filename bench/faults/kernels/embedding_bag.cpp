#include "numbers.h"

constexpr int kChunk = 16;

extern "C" void run(const bf16* table, const int32_t* indices, const int32_t* lengths, bf16* y,
                    int64_t bags, int64_t slots, int64_t dim) {
  for (int64_t bag = 0; bag < bags; ++bag) {
    const int64_t length = lengths[bag];
    for (int64_t first = 0; first < dim; first += kChunk) {
      const int64_t width = lesser(kChunk, dim - first);
      float sums[kChunk] = {};
      for (int64_t slot = 0; slot < length; ++slot) {
        const int64_t word = indices[bag * slots + slot];
        for (int64_t j = 0; j < width; ++j) {
          sums[j] += widen(table[word * dim + first + j]);
        }
      }
      for (int64_t j = 0; j < width; ++j) {
        const float mean = length > 0 ? sums[j] / length : 0.0f;
        y[bag * dim + first + j] = to_bf16(mean);
      }
    }
  }
}
