#include "support/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace cultivar {
namespace {

/// P(|T| < sqrt(freedom) * tan(angle)), by the finite series that whole degrees of freedom have.
double central_probability(double angle, std::size_t freedom) {
  const double cosine = std::cos(angle);
  const bool odd = freedom % 2 == 1;
  double sum = 0;
  double term = odd ? cosine : 1;
  for (std::size_t power = odd ? 1 : 0; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  const double series = std::sin(angle) * sum;
  return odd ? 2 * (angle + series) / std::numbers::pi : series;
}

}  // namespace

double mean(const Samples& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double median(Samples samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

double trimmed_mean(Samples samples) {
  std::ranges::sort(samples);
  const auto quarter = static_cast<std::ptrdiff_t>(samples.size() / 4);
  return mean({samples.begin() + quarter, samples.end() - quarter});
}

double median_absolute_deviation(const Samples& samples) {
  const double middle = median(samples);
  Samples deviations = samples;
  for (double& value : deviations) value = std::abs(value - middle);
  return median(std::move(deviations));
}

Samples logarithms(Samples samples) {
  for (double& value : samples) value = std::log(value);
  return samples;
}

double standard_error(const Samples& samples) {
  const double centre = mean(samples);
  double squares = 0;
  for (const double value : samples) squares += (value - centre) * (value - centre);
  const auto count = static_cast<double>(samples.size());
  return std::sqrt(squares / (count - 1) / count);
}

double student_quantile(double probability, std::size_t degrees_of_freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    (central_probability(middle, degrees_of_freedom) < (2 * probability) - 1 ? low : high) = middle;
  }
  return std::sqrt(static_cast<double>(degrees_of_freedom)) * std::tan(low);
}

std::optional<Ratio> ratio_of_means(const Samples& numerator, const Samples& denominator) {
  if (numerator.size() < 2 || denominator.size() < 2) return std::nullopt;
  const Samples above = logarithms(numerator);
  const Samples below = logarithms(denominator);
  const double centre = mean(above) - mean(below);
  const double a = std::pow(standard_error(above), 2);
  const double b = std::pow(standard_error(below), 2);
  double margin = 0;
  if (a + b > 0) {
    const double freedom = (a + b) * (a + b) /
                           ((a * a / static_cast<double>(above.size() - 1)) +
                            (b * b / static_cast<double>(below.size() - 1)));
    margin = student_quantile(0.975, static_cast<std::size_t>(std::max(freedom, 1.0))) *
             std::sqrt(a + b);
  }
  return Ratio{std::exp(centre), std::exp(centre - margin), std::exp(centre + margin)};
}

}  // namespace cultivar
