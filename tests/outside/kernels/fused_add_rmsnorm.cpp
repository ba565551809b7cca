#include "rows.h"

extern "C" void run(const Half* x, const Half* residual, const Half* weight, Half* y, Half* sum,
                    int64_t rows STREAM) {
  EACH_ROW(x, residual, weight, y, sum);
}
