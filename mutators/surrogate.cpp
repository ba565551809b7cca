#include "mutators/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "mutators/tokens.h"

namespace cultivar {
namespace {

// Slowness is log latency over the best, in units of the median trial's. So are these weights,
// which were chosen on synthetic landscapes like those in the tests.
constexpr double kWorstSlowness = 2.5;
constexpr double kOptimism = 0.6;
constexpr double kFailurePenalty = 4;
constexpr double kCrowdingPenalty = 0.5;
constexpr double kStrayingPenalty = 0.05;

/// Samples at a neighbouring value count for this much.
constexpr double kNeighbourWeight = 0.2;
/// Every effect starts from this many imaginary samples of zero.
constexpr double kPriorWeight = 0.25;
/// Every failure rate starts from this many imaginary passes.
constexpr double kPriorPasses = 5;

/// Differences in log latency below this are taken for noise.
constexpr double kNoise = 0.01;
constexpr int kFittingPasses = 3;
constexpr std::size_t kLeaders = 4;
constexpr std::size_t kMostCompared = 24;

Setting ascending_order(const Knob& knob) {
  std::vector<double> numbers;
  numbers.reserve(knob.values.size());
  for (const std::string& value : knob.values) numbers.push_back(*number_literal(value));
  Setting order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint16_t position) { return numbers[position]; });
  return order;
}

double nearness(double distance) { return 1 / (1 + (distance * distance * distance)); }

}  // namespace

Surrogate::Surrogate(const KnobSpace& space, const std::vector<Trial>& trials) {
  for (const Knob& knob : space.knobs()) {
    int rank = 0;
    std::vector<Level>& levels = levels_.emplace_back(knob.values.size());
    for (const auto value : ascending_.emplace_back(ascending_order(knob))) {
      levels[value].rank = rank++;
    }
  }

  for (const Trial& trial : trials) {
    const double latency = trial.latency.value_or(0);
    const bool passed = !trial.failed && latency > 0 && std::isfinite(latency);
    if (passed) samples_.push_back({&trial.setting, std::log(latency)});
    if (!passed && !trial.failed && pending_.size() < kMostCompared) {
      pending_.push_back(&trial.setting);
    }
    for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
      Level& level = levels_[knob].at(trial.setting.at(knob));
      ++level.tried;
      level.passed += passed ? 1 : 0;
      level.failed += trial.failed ? 1 : 0;
    }
  }
  if (samples_.empty()) return;

  std::ranges::stable_sort(samples_, {}, &Sample::residual);
  const double best = samples_.front().residual;
  const double unit = std::max(samples_[samples_.size() / 2].residual - best, kNoise);
  for (Sample& sample : samples_) {
    sample.residual = std::min((sample.residual - best) / unit, kWorstSlowness) - 1;
    if (leaders_.size() < kLeaders) leaders_.push_back(sample.setting);
  }
  for (int pass = 0; pass < kFittingPasses; ++pass) {
    for (std::size_t knob = 0; knob < levels_.size(); ++knob) fit_effects(knob);
  }
}

/// One step of backfitting: this knob's effects take up what the others' leave unexplained.
void Surrogate::fit_effects(std::size_t knob) {
  std::vector<Level>& levels = levels_[knob];
  // By rank, with an empty place at each end.
  std::vector<double> sums(levels.size() + 2);
  std::vector<double> counts(levels.size() + 2);
  for (Sample& sample : samples_) {
    const Level& level = levels[(*sample.setting)[knob]];
    sample.residual += level.effect;
    sums[level.rank + 1] += sample.residual;
    counts[level.rank + 1] += 1;
  }
  for (Level& level : levels) {
    const auto around = [&](const std::vector<double>& by_rank) {
      return by_rank[level.rank + 1] +
             (kNeighbourWeight * (by_rank[level.rank] + by_rank[level.rank + 2]));
    };
    level.effect = around(sums) / (around(counts) + kPriorWeight);
  }
  for (Sample& sample : samples_) sample.residual -= levels[(*sample.setting)[knob]].effect;
}

/// One for each knob that moves to a neighbouring value, and somewhat more for a longer move.
double Surrogate::distance(const Setting& a, const Setting& b) const {
  double total = 0;
  for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
    const int steps = std::abs(levels_[knob][a[knob]].rank - levels_[knob][b[knob]].rank);
    total += 0.5 * (std::min(steps, 1) + std::min(steps, 3));
  }
  return total;
}

double Surrogate::cost(const Setting& setting) const {
  double cost = 0;
  for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
    const Level& level = levels_[knob][setting[knob]];
    // One failure says little, as any of that trial's values may be to blame.
    const double failure_rate = level.failed / (level.failed + level.passed + kPriorPasses);
    cost += level.effect - (kOptimism / std::sqrt(1.0 + level.tried)) +
            (kFailurePenalty * failure_rate * failure_rate);
  }

  // Knobs interact, so the residuals of good trials nearby say what the effects cannot.
  double residuals = 0;
  double weights = kPriorWeight;
  for (const Sample& sample : std::span{samples_}.first(std::min(samples_.size(), kMostCompared))) {
    const double weight = nearness(distance(setting, *sample.setting));
    residuals += weight * sample.residual;
    weights += weight;
  }
  cost += residuals / weights;

  if (!leaders_.empty()) cost += kStrayingPenalty * distance(setting, *leaders_.front());
  for (const Setting* other : pending_) {
    cost += kCrowdingPenalty * nearness(distance(setting, *other));
  }
  return cost;
}

}  // namespace cultivar
