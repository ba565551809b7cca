#include "numbers.h"

extern "C" void run(const float* logits, const int64_t* labels, float smoothing, float* loss,
                    int64_t rows, int64_t classes) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* in = logits + row * classes;
    const int64_t label = labels[row];
    float peak = kLowest;
    float sum = 0;
    for (int64_t j = 0; j < classes; ++j) {
      peak = higher(peak, in[j]);
      sum += in[j];
    }
    float total = 0;
    for (int64_t j = 0; j < classes; ++j) {
      total += expf(in[j] - peak);
    }
    const float chosen = label >= 0 ? in[label] : 0.0f;
    const float target = (1 - smoothing) * chosen + smoothing * sum / classes;
    loss[row] = label >= 0 ? logf(total) + peak - target : 0.0f;
  }
}
