#include <cmath>
#include <cstdint>

extern "C" void run(const float* query, const float* point, float* distance, int64_t queries,
                    int64_t points, int64_t width) {
  for (int64_t i = 0; i < queries; ++i) {
    for (int64_t j = 0; j < points; ++j) {
      float sum = 0;
      for (int64_t k = 0; k < width; ++k) {
        sum += std::fabs(query[i * width + k] - point[j * width + k]);
      }
      distance[i * points + j] = sum;
    }
  }
}
