#pragma once

#include <cmath>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <vector>

#include "support/split_mix.h"

namespace cultivar {

/// Random draws that are the same with every standard library.
class Chance {
 public:
  explicit Chance(std::uint64_t seed) : random_{SplitMix{seed}()} {}

  double between(double low, double high) {
    return low + ((high - low) * static_cast<double>(random_() >> 11) / 0x1p53);
  }
  bool happens(double probability) { return between(0, 1) < probability; }
  unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }

  /// A factor whose logarithm is normal, with this deviation.
  double scatter(double deviation) {
    const double radius = std::sqrt(-2 * std::log(1 - between(0, 1)));
    return std::exp(deviation * radius * std::cos(between(0, 2 * std::numbers::pi)));
  }

  /// The position of one weight. Some weight is above zero.
  unsigned weighted(const std::vector<double>& weights) {
    double left = between(0, std::accumulate(weights.begin(), weights.end(), 0.0));
    unsigned position = 0;
    while (position + 1 < weights.size() && (left -= weights[position]) >= 0) ++position;
    return position;
  }

 private:
  SplitMix random_;
};

}  // namespace cultivar
