#include "rows.h"

extern "C" void run(const Half* x, const Half* weight, Half* y, int64_t rows STREAM) {
  EACH_ROW(x, nullptr, weight, y, nullptr);
}
