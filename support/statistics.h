#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace cultivar {

using Samples = std::vector<double>;

/// Each of these four needs at least one sample.
double mean(const Samples& samples);
double median(Samples samples);
/// Of the middle half. It is as deaf to a stall as the median, and finer than the clock's tick.
double trimmed_mean(Samples samples);
double median_absolute_deviation(const Samples& samples);

Samples logarithms(Samples samples);

/// The standard error of the mean. Needs at least two samples.
double standard_error(const Samples& samples);

/// The value that Student's t stays under with the given probability, which is at least one half.
double student_quantile(double probability, std::size_t degrees_of_freedom);

struct Ratio {
  double estimate;
  double low;
  double high;
};

/// The ratio of two geometric means, with Welch's 95% interval.
/// Empty unless each side has at least two samples.
std::optional<Ratio> ratio_of_means(const Samples& numerator, const Samples& denominator);

}  // namespace cultivar
