// It sleeps, so that its settings differ by far more than noise on a busy host.
#include <unistd.h>

constexpr int kNap = 8000;  // knob: 500 2000 8000
constexpr int kSpare = 0;   // knob: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15

extern "C" void run(const float* x, float* y, long n) {
  usleep(kNap + kSpare);
  for (long i = 0; i < n; ++i) y[i] = 2 * x[i];
}
