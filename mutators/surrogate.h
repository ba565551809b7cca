#pragma once

#include <vector>

#include "mutators/knobs.h"
#include "mutators/tuner.h"

namespace cultivar {

/// A cheap guess, from the trials so far, at which settings are worth measuring.
/// It refers to the trials, which must outlive it.
class Surrogate {
 public:
  Surrogate(const KnobSpace& space, const std::vector<Trial>& trials);

  /// The fastest few settings, best first. Empty until one has been measured.
  [[nodiscard]] const std::vector<const Setting*>& leaders() const { return leaders_; }

  /// The positions of a knob's values, from the smallest value to the largest.
  [[nodiscard]] const Setting& ascending(std::size_t knob) const { return ascending_[knob]; }

  /// Lower for a setting that should be fast, would teach much, is unlikely to fail and is unlike
  /// those still being judged.
  [[nodiscard]] double cost(const Setting& setting) const;

 private:
  /// What is known of one value of one knob.
  struct Level {
    int rank = 0;       ///< In ascending order.
    double effect = 0;  ///< On slowness.
    int tried = 0;
    int passed = 0;
    int failed = 0;
  };

  struct Sample {
    const Setting* setting;
    double residual;  ///< The slowness that the effects do not explain.
  };

  void fit_effects(std::size_t knob);
  [[nodiscard]] double distance(const Setting& a, const Setting& b) const;

  std::vector<Setting> ascending_;
  std::vector<std::vector<Level>> levels_;
  std::vector<Sample> samples_;  ///< Fastest first.
  std::vector<const Setting*> leaders_;
  std::vector<const Setting*> pending_;
};

}  // namespace cultivar
