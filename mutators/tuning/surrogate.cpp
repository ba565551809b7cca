#include "mutators/tuning/surrogate.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

#include "support/source/tokens.h"

namespace cultivar {
namespace {

// Slowness is rank by latency, scaled to a mean of 0 and a deviation of 1. The numbers below were
// chosen by replaying recorded GPU kernels; bench/search/tuning.py measures a change to them.
constexpr AxisWeights kPriorWeights{.smooth = 0.5, .jump = 0.05};
constexpr AxisWeights kPriorWeightsOfSwitch{.smooth = 0.05, .jump = 0.05};
constexpr AxisWeights kPriorWeightsOfOddness{.smooth = 0.015, .jump = 0.015};
/// With more knobs than this, each is expected to matter less.
constexpr double kUsualKnobs = 10;
/// Deviations are widened by this much, as the fastest setting often stands alone.
constexpr double kOptimism = 1.3;

/// Hardware favours powers of two, so any other size is first expected to cost this slowness.
constexpr double kPriorSlownessPerAwkwardValue = 0.4;
/// Up to here, a value is taken for a count, such as items a thread, which may well be 3.
constexpr double kLargestCount = 4;
/// The evidence that weighs as much as that expectation, as a sum of squares of awkwardness.
constexpr double kPriorEvidence = 50;
/// The slowness charged, before any result, for each pending trial with the same value of a knob.
constexpr double kCrowdingPenalty = 0.15;
/// The slowness charged, while most trials are pending, for the squared distance from the centre.
constexpr double kCornerPenalty = 1;
/// Every value's failure rate starts from this many imaginary passes.
constexpr double kPriorPasses = 2;

constexpr std::size_t kLeaders = 6;
/// The model sees this many of the fastest trials, and others drawn at random.
constexpr std::size_t kAlwaysModelled = 32;
constexpr std::size_t kMostLearntFrom = 64;
constexpr std::size_t kMostModelled = 128;
constexpr std::size_t kMostAssumed = 32;

bool passed(const Trial& trial) {
  const double latency = trial.latency.value_or(0);
  return !trial.failed && latency > 0 && std::isfinite(latency);
}

bool is_odd(double number) {
  int exponent = 0;
  return number > 0 && std::frexp(number, &exponent) != 0.5;
}

/// The mean of max(0, x), for a normal x.
double expected_gain(double mean, double deviation) {
  const double z = mean / deviation / std::numbers::sqrt2;
  const double density = std::exp(-z * z) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return std::max((mean * std::erfc(-z) / 2) + (deviation * density), 0.0);
}

}  // namespace

Surrogate::Surrogate(const KnobSpace& space, const std::vector<Trial>& trials,
                     std::mt19937_64& random) {
  for (const Knob& knob : space.knobs()) add_knob(knob);
  for (const Trial& trial : trials) {
    for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
      Level& level = levels_[knob].at(trial.setting.at(knob));
      level.passed += passed(trial) ? 1 : 0;
      level.failed += trial.failed ? 1 : 0;
    }
  }
  std::vector<Sample> samples = rank(trials);
  judged_ = samples.size();
  if (!samples.empty()) least_slowness_ = samples.front().slowness;
  fit_trend(samples);
  fit_process(std::move(samples), random);
  assume_pending(trials);
}

void Surrogate::add_knob(const Knob& knob) {
  std::vector<double> numbers;
  numbers.reserve(knob.values.size());
  for (const std::string& value : knob.values) numbers.push_back(*number_literal(value));
  Setting& order = ascending_.emplace_back(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::uint16_t position) { return numbers[position]; });

  std::vector<Level>& levels = levels_.emplace_back(numbers.size());
  if (numbers.size() == 1) return;
  const double least = numbers[order.front()];
  const double range = least > 0 ? std::log(numbers[order.back()] / least) : 0;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const double number = numbers[order[place]];
    // Sizes act by their ratios: from 16 to 32 is further than from 240 to 256.
    const double by_place = place / (order.size() - 1.0);
    const double by_ratio = std::isnormal(range) ? std::log(number / least) / range : by_place;
    levels[order[place]] = {.coordinate = (by_place + by_ratio) / 2,
                            .odd = is_odd(number),
                            .awkward = is_odd(number) && number > kLargestCount};
  }
  if (std::ranges::any_of(levels, &Level::odd))
    knobs_with_odd_values_.push_back(levels_.size() - 1);
}

/// The judged trials, fastest first. Failures share the last place.
std::vector<Surrogate::Sample> Surrogate::rank(const std::vector<Trial>& trials) {
  std::vector<Sample> samples;
  std::size_t passes = 0;
  for (const Trial& trial : trials) {
    if (trial.failed) samples.push_back({&trial.setting, std::numeric_limits<double>::infinity()});
    if (!passed(trial)) continue;
    samples.push_back({&trial.setting, *trial.latency});
    ++passes;
  }
  std::ranges::stable_sort(samples, {}, &Sample::slowness);
  for (std::size_t place = 0; place < std::min(passes, kLeaders); ++place) {
    leaders_.push_back(samples[place].setting);
  }

  double latency = 0;
  double shared_place = 0;
  double mean = 0;
  for (std::size_t place = 0; place < samples.size(); ++place) {
    if (samples[place].slowness > latency) shared_place = place;
    latency = std::exchange(samples[place].slowness, shared_place);
    mean += shared_place / samples.size();
  }
  double variance = 0;
  for (const Sample& sample : samples) {
    variance += (sample.slowness - mean) * (sample.slowness - mean) / samples.size();
  }
  for (Sample& sample : samples) {
    sample.slowness = variance > 0 ? (sample.slowness - mean) / std::sqrt(variance) : 0;
  }
  return samples;
}

/// A straight line from the number of awkward values to slowness, pulled towards the prior.
void Surrogate::fit_trend(const std::vector<Sample>& samples) {
  for (const Sample& sample : samples)
    mean_awkwardness_ += awkwardness(*sample.setting) / samples.size();
  double evidence = kPriorEvidence;
  double products = kPriorEvidence * kPriorSlownessPerAwkwardValue;
  for (const Sample& sample : samples) {
    const double excess = awkwardness(*sample.setting) - mean_awkwardness_;
    evidence += excess * excess;
    products += excess * sample.slowness;
  }
  slowness_per_awkward_value_ = products / evidence;
}

void Surrogate::fit_process(std::vector<Sample> samples, std::mt19937_64& random) {
  std::vector<Observation> observations;
  for (std::size_t i = 0; i < std::min(samples.size(), kMostModelled); ++i) {
    if (i >= kAlwaysModelled) std::swap(samples[i], samples[i + (random() % (samples.size() - i))]);
    const auto& [setting, slowness] = samples[i];
    observations.push_back({point_of(*setting), slowness - trend(*setting)});
  }

  std::vector<AxisWeights> prior;
  prior.reserve(levels_.size() + knobs_with_odd_values_.size());
  for (const std::vector<Level>& levels : levels_) {
    prior.push_back(levels.size() == 2 ? kPriorWeightsOfSwitch : kPriorWeights);
  }
  prior.insert(prior.end(), knobs_with_odd_values_.size(), kPriorWeightsOfOddness);
  const double share = kUsualKnobs / std::max<double>(levels_.size(), kUsualKnobs);
  for (auto& [smooth, jump] : prior) {
    smooth *= share;
    jump *= share;
  }

  const auto lessons =
      std::span{observations}.first(std::min(observations.size(), kMostLearntFrom));
  process_.emplace(GaussianProcess::learn_weights(prior, lessons), observations);
}

/// Supposes that the newest pending trials will turn out as predicted, so that the next is chosen
/// for what they cannot tell.
void Surrogate::assume_pending(const std::vector<Trial>& trials) {
  for (auto trial = trials.rbegin(); trial != trials.rend() && assumed_ < kMostAssumed; ++trial) {
    if (trial->failed || passed(*trial)) continue;
    const Point point = point_of(trial->setting);
    least_slowness_ =
        std::min(least_slowness_, trend(trial->setting) + process_->predict(point).mean);
    process_->assume(point);
    for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
      ++levels_[knob][trial->setting[knob]].pending;
    }
    ++assumed_;
  }
}

double Surrogate::promise(const Setting& setting) const {
  const auto [mean, deviation] = process_->predict(point_of(setting));
  const double slowness = mean + trend(setting) + crowding(setting);
  return chance_of_passing(setting) *
         expected_gain(least_slowness_ - slowness, kOptimism * deviation);
}

Point Surrogate::point_of(const Setting& setting) const {
  Point point;
  point.reserve(levels_.size() + knobs_with_odd_values_.size());
  for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
    point.push_back(levels_[knob][setting[knob]].coordinate);
  }
  for (const std::size_t knob : knobs_with_odd_values_) {
    point.push_back(levels_[knob][setting[knob]].odd ? 1 : 0);
  }
  return point;
}

double Surrogate::awkwardness(const Setting& setting) const {
  int count = 0;
  for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
    count += levels_[knob][setting[knob]].awkward ? 1 : 0;
  }
  return count;
}

double Surrogate::trend(const Setting& setting) const {
  return slowness_per_awkward_value_ * (awkwardness(setting) - mean_awkwardness_);
}

/// Doubt alone would send a first batch to the corners of the space. This spreads it over every
/// knob's values, and fades as results arrive.
double Surrogate::crowding(const Setting& setting) const {
  const double pending = assumed_;
  double excess = 0;
  double off_centre = 0;
  for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
    if (levels_[knob].size() <= 1) continue;
    const Level& level = levels_[knob][setting[knob]];
    excess += level.pending - (pending / levels_[knob].size());
    // Measured from a uniform draw's, so that the number of knobs does not shift every setting.
    off_centre += ((level.coordinate - 0.5) * (level.coordinate - 0.5)) - (1.0 / 12);
  }
  return (kCrowdingPenalty * excess / (1.0 + judged_)) +
         (kCornerPenalty * off_centre * pending / (1 + pending + judged_));
}

double Surrogate::chance_of_passing(const Setting& setting) const {
  double chance = 1;
  for (std::size_t knob = 0; knob < levels_.size(); ++knob) {
    const Level& level = levels_[knob][setting[knob]];
    // One failure says little, as any of that trial's values may be to blame.
    const double failure_rate = level.failed / (level.failed + level.passed + kPriorPasses);
    chance *= 1 - (failure_rate * failure_rate);
  }
  return chance;
}

}  // namespace cultivar
