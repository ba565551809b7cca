#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "population/search.h"
#include "support/statistics.h"

namespace cultivar {

/// Picks one of the families, each of which has a member that passed. A fast family is likelier,
/// and each attempt already made on it, even one still in flight, makes it less so.
inline const Family& choose_parent(const Search& search, const std::vector<const Family*>& families,
                                   std::mt19937_64& random) {
  // Log latencies closer than this are noise, which selection must not amplify.
  constexpr double kNoise = 0.01;
  // How sharply the chance falls from the faster half of the families to the slower.
  constexpr double kPressure = 4;
  // Keeps the best family well ahead where most are far above the median, and all weigh the same.
  constexpr double kLeaderBonus = 4;

  Samples scores;
  for (const Family* family : families) {
    scores.push_back(-std::log(search.members.at(family->best).latency_us()));
  }
  const double middle = median(scores);
  const double spread = std::max(median_absolute_deviation(scores), kNoise);
  const double top = std::ranges::max(scores);

  std::vector<double> weights;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double merit = 1 / (1 + std::exp(-kPressure * (scores[i] - middle) / spread));
    const double bonus = scores[i] == top ? kLeaderBonus : 1;
    weights.push_back(merit * bonus / static_cast<double>(1 + families[i]->attempts.size()));
  }
  return *families[std::discrete_distribution<std::size_t>{weights.begin(), weights.end()}(random)];
}

}  // namespace cultivar
