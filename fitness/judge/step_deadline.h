#pragma once

#include <atomic>

#include "support/clock.h"

namespace cultivar {

/// When the judge's present step must be over. It shows its worker signs of life only until then,
/// and the worker replaces a judge that is silent. Any thread.
inline std::atomic<Instant> step_deadline;

/// A step may wait so long for something else besides its own work.
inline void begin_step(Seconds waiting = {}) {
  constexpr Seconds kOwnWork{300};
  step_deadline = now() + waiting + kOwnWork;
}

}  // namespace cultivar
