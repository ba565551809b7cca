#pragma once

#include <chrono>

namespace cultivar {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;
using Instant = std::chrono::time_point<Clock, Seconds>;

inline Instant now() { return Clock::now(); }

}  // namespace cultivar
