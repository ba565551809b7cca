#pragma once

#include "protocol/task.capnp.h"

/// What the open device can do at best. Each takes some milliseconds, and throws Unavailable.
namespace cultivar::cuda {

/// Bytes read and written a second, by a large copy.
double measure_bandwidth();

/// Operations a second, by a large cuBLAS product of random matrices. NaN without cuBLAS.
/// `dtype` is float64, float32 or bfloat16.
double measure_flop_rate(Dtype dtype);

}  // namespace cultivar::cuda
