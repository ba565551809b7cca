#pragma once

#include <span>
#include <vector>

namespace cultivar {

/// A coordinate from 0 to 1 on each axis.
using Point = std::vector<double>;

/// What a move along one axis adds to the distance between two points.
struct AxisWeights {
  double smooth;  ///< Times the square of the move.
  double jump;    ///< For any move at all, since neighbouring values can behave quite differently.
};

struct Observation {
  Point point;
  double value;  ///< Values should have a mean near 0 and a deviation near 1.
};

struct Belief {
  double mean;
  double deviation;  ///< Above 0.
};

/// Regression that knows how unsure it is. Two points have the correlation 1 / (1 + distance).
/// Building costs the cube of the number of points, and a prediction costs the square.
class GaussianProcess {
 public:
  GaussianProcess(std::vector<AxisWeights> weights, std::span<const Observation> observations);

  /// Weights near `prior` that explain the observations better: a few steps up their likelihood.
  static std::vector<AxisWeights> learn_weights(const std::vector<AxisWeights>& prior,
                                                std::span<const Observation> observations);

  [[nodiscard]] Belief predict(const Point& point) const;

  /// Takes the prediction at `point` as observed. No mean changes, and doubt falls nearby.
  void assume(const Point& point);

 private:
  using Vector = std::vector<double>;

  [[nodiscard]] double correlation(const Point& a, const Point& b) const;
  [[nodiscard]] Vector whitened_correlations(const Point& point) const;
  [[nodiscard]] std::vector<AxisWeights> likelihood_gradient() const;

  std::vector<AxisWeights> weights_;
  std::vector<Point> points_;
  /// The inverse of the Cholesky factor of the points' correlations. Row i has i + 1 entries.
  std::vector<Vector> whitener_;
  Vector whitened_values_;  ///< Of the observed points, which come before the assumed ones.
  double variance_ = 1;     ///< Far from every point.
};

}  // namespace cultivar
