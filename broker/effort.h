#pragma once

#include <algorithm>

#include "support/clock.h"

namespace cultivar {

/// Rations the fitting of a model to a family's trials, which takes milliseconds, so that a large
/// fleet does not wait for it. Trials that get no fit are bred from the best ones alone.
class Effort {
 public:
  void pass_time(Seconds elapsed) {
    fits_ = std::min(fits_ + (kFitsPerSecond * elapsed.count()), kFitsPerSecond);
  }

  /// Asked once for each trial.
  bool allows_fit() {
    const bool allowed = fits_ >= 1;
    fits_ = std::max(fits_ - (allowed ? 1 : kFitsPerOtherTrial), 0.0);
    return allowed;
  }

 private:
  static constexpr double kFitsPerSecond = 100;
  /// The rest of the broker's work on a trial comes out of the same time.
  static constexpr double kFitsPerOtherTrial = 0.02;

  double fits_ = kFitsPerSecond;
};

}  // namespace cultivar
