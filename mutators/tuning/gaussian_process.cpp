#include "mutators/tuning/gaussian_process.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace cultivar {
namespace {

/// The share of variance that is taken for noise. It also keeps the correlations invertible.
constexpr double kNoise = 0.005;

/// How far a weight is expected to lie from its prior, as the variance of its logarithm.
constexpr double kPriorVariance = 4;
/// The furthest that each step of learning can move a weight's logarithm.
constexpr std::array kStrides{1.4, 0.85, 0.5, 0.3};
constexpr std::size_t kFewestToLearnFrom = 4;

/// Over the length of `a`.
double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(std::span<double> sum, double factor, std::span<const double> terms) {
  for (std::size_t i = 0; i < terms.size(); ++i) sum[i] += factor * terms[i];
}

/// 1 for a move and 0 for none, with no branch to mispredict.
double moved(double move) { return static_cast<double>(std::abs(move) > 0); }

double stepped(double weight, double prior, double gradient, double stride) {
  const double slope = (gradient * weight) - (std::log(weight / prior) / kPriorVariance);
  return weight * std::exp(stride * slope / (1 + std::abs(slope)));
}

}  // namespace

GaussianProcess::GaussianProcess(std::vector<AxisWeights> weights,
                                 std::span<const Observation> observations)
    : weights_{std::move(weights)} {
  Vector values;
  for (const auto& [point, value] : observations) {
    assume(point);
    values.push_back(value);
    whitened_values_.push_back(dot(whitener_.back(), values));
  }
  variance_ = (dot(whitened_values_, whitened_values_) + 1) / (values.size() + 1.0);
}

std::vector<AxisWeights> GaussianProcess::learn_weights(const std::vector<AxisWeights>& prior,
                                                        std::span<const Observation> observations) {
  std::vector<AxisWeights> weights = prior;
  if (observations.size() < kFewestToLearnFrom) return weights;
  for (const double stride : kStrides) {
    const auto gradient = GaussianProcess{weights, observations}.likelihood_gradient();
    for (std::size_t axis = 0; axis < weights.size(); ++axis) {
      auto& [smooth, jump] = weights[axis];
      smooth = stepped(smooth, prior[axis].smooth, gradient[axis].smooth, stride);
      jump = stepped(jump, prior[axis].jump, gradient[axis].jump, stride);
    }
  }
  return weights;
}

Belief GaussianProcess::predict(const Point& point) const {
  const Vector whitened = whitened_correlations(point);
  const double unexplained = std::max(1 - dot(whitened, whitened), 1e-6);
  return {.mean = dot(whitened_values_, whitened), .deviation = std::sqrt(unexplained * variance_)};
}

void GaussianProcess::assume(const Point& point) {
  const Vector whitened = whitened_correlations(point);
  const double scale = 1 / std::sqrt(std::max(1 - dot(whitened, whitened), 0.0) + kNoise);
  Vector row(points_.size() + 1);
  for (std::size_t i = 0; i < points_.size(); ++i) {
    add_multiple(row, -scale * whitened[i], whitener_[i]);
  }
  row.back() = scale;
  whitener_.push_back(std::move(row));
  points_.push_back(point);
}

double GaussianProcess::correlation(const Point& a, const Point& b) const {
  double distance = 0;
  for (std::size_t axis = 0; axis < weights_.size(); ++axis) {
    const double move = a[axis] - b[axis];
    distance += (weights_[axis].smooth * move * move) + (weights_[axis].jump * moved(move));
  }
  return 1 / (1 + distance);
}

GaussianProcess::Vector GaussianProcess::whitened_correlations(const Point& point) const {
  Vector result(points_.size());
  for (std::size_t i = 0; i < points_.size(); ++i) result[i] = correlation(point, points_[i]);
  // From the end, as each entry depends only on those up to it.
  for (std::size_t i = points_.size(); i-- > 0;) result[i] = dot(whitener_[i], result);
  return result;
}

/// Of the logarithm of the marginal likelihood, by each weight. No point may have been assumed.
std::vector<AxisWeights> GaussianProcess::likelihood_gradient() const {
  const std::size_t size = points_.size();
  Vector influence(size);
  for (std::size_t i = 0; i < size; ++i) add_multiple(influence, whitened_values_[i], whitener_[i]);

  std::vector<AxisWeights> gradient(weights_.size());
  for (std::size_t i = 0; i < size; ++i) {
    Vector inverse_row(i);
    for (const Vector& row : std::span{whitener_}.subspan(i)) {
      add_multiple(inverse_row, row[i], std::span{row}.first(i));
    }
    for (std::size_t j = 0; j < i; ++j) {
      const double alike = correlation(points_[i], points_[j]);
      const double by_distance =
          alike * alike * (inverse_row[j] - (influence[i] * influence[j] / variance_));
      for (std::size_t axis = 0; axis < gradient.size(); ++axis) {
        const double move = points_[i][axis] - points_[j][axis];
        gradient[axis].smooth += by_distance * move * move;
        gradient[axis].jump += by_distance * moved(move);
      }
    }
  }
  return gradient;
}

}  // namespace cultivar
