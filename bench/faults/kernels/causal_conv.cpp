#include "numbers.h"

constexpr int kTaps = 4;

extern "C" void run(const f16* x, const f16* taps, const f16* bias, f16* y, int64_t channels,
                    int64_t steps) {
  for (int64_t channel = 0; channel < channels; ++channel) {
    const f16* in = x + channel * steps;
    for (int64_t step = 0; step < steps; ++step) {
      float sum = 0;
      for (int tap = 0; tap < kTaps; ++tap) {
        const int64_t from = step + tap - kTaps + 1;
        const float value = from >= 0 ? widen(in[from]) : 0.0f;
        sum += value * widen(taps[channel * kTaps + tap]);
      }
      const float gate = sum + widen(bias[channel]);
      y[channel * steps + step] = to_f16(gate / (1 + expf(-gate)));
    }
  }
}
