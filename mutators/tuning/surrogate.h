#pragma once

#include <optional>
#include <random>
#include <vector>

#include "mutators/tuning/gaussian_process.h"
#include "mutators/tuning/knobs.h"
#include "mutators/tuning/tuner.h"

namespace cultivar {

/// A guess, from the trials so far, at which settings are worth measuring. It models each trial's
/// rank, so that neither the scale of the latencies nor a few very slow settings matter, and it
/// samples a long history, so that its cost is bounded. The trials must outlive it.
class Surrogate {
 public:
  Surrogate(const KnobSpace& space, const std::vector<Trial>& trials, std::mt19937_64& random);

  /// The fastest few settings, best first. Empty until one has been measured.
  [[nodiscard]] const std::vector<const Setting*>& leaders() const { return leaders_; }

  /// The positions of a knob's values, from the smallest value to the largest.
  [[nodiscard]] const Setting& ascending(std::size_t knob) const { return ascending_[knob]; }

  /// The expected improvement on the best trial, which is never negative. It is higher for a
  /// setting that should be fast, is unlikely to fail and is unlike those tried or being judged.
  [[nodiscard]] double promise(const Setting& setting) const;

 private:
  /// What is known of one value of one knob.
  struct Level {
    double coordinate = 0;
    bool odd = false;      ///< Positive, and not a power of two.
    bool awkward = false;  ///< Odd, and large enough to be a size rather than a small count.
    int passed = 0;
    int failed = 0;
    int pending = 0;
  };

  struct Sample {
    const Setting* setting;
    double slowness;
  };

  void add_knob(const Knob& knob);
  std::vector<Sample> rank(const std::vector<Trial>& trials);
  void fit_trend(const std::vector<Sample>& samples);
  void fit_process(std::vector<Sample> samples, std::mt19937_64& random);
  void assume_pending(const std::vector<Trial>& trials);

  [[nodiscard]] Point point_of(const Setting& setting) const;
  [[nodiscard]] double awkwardness(const Setting& setting) const;
  [[nodiscard]] double trend(const Setting& setting) const;
  [[nodiscard]] double crowding(const Setting& setting) const;
  [[nodiscard]] double chance_of_passing(const Setting& setting) const;

  std::vector<Setting> ascending_;
  std::vector<std::vector<Level>> levels_;
  std::vector<std::size_t> knobs_with_odd_values_;  ///< Each has a second axis, for its oddness.
  std::vector<const Setting*> leaders_;
  std::size_t judged_ = 0;
  std::size_t assumed_ = 0;  ///< Of the pending trials.
  double mean_awkwardness_ = 0;
  double slowness_per_awkward_value_ = 0;
  double least_slowness_ = 0;
  std::optional<GaussianProcess> process_;  ///< Of the slowness that the trend leaves unexplained.
};

}  // namespace cultivar
