#pragma once

#include <atomic>

#include "support/clock.h"

namespace cultivar {

/// When the judge's present step must be over. It shows its worker signs of life only until then,
/// and the worker replaces a judge that is silent. Any thread.
class StepDeadline {
 public:
  /// Begins a step, which may wait so long for something else besides its own work.
  static void renew(Seconds waiting = {}) { deadline() = now() + waiting + kOwnWork; }
  static bool has_passed() { return now() > deadline().load(); }

 private:
  static constexpr Seconds kOwnWork{300};

  static std::atomic<Instant>& deadline() {
    static std::atomic<Instant> instant;
    return instant;
  }
};

}  // namespace cultivar
