#pragma once

#include <algorithm>

#include "support/clock.h"

namespace cultivar {

/// Rations the fitting of a model to a family's trials, which takes milliseconds, to time in which
/// the broker would be idle. Trials that get no fit are bred from the best ones alone.
class FitBudget {
 public:
  void earn(Seconds idle) { fits_ = std::clamp(fits_ + (idle / kIdlePerFit), 0.0, kMostSaved); }

  /// Asked once for each trial.
  bool allows_fit() {
    if (fits_ < 1) return false;
    --fits_;
    return true;
  }

 private:
  static constexpr Seconds kIdlePerFit{0.01};
  static constexpr double kMostSaved = 50;

  double fits_ = kMostSaved;
};

}  // namespace cultivar
