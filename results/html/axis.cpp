#include "results/html/axis.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr double kMostSteps = 6;
constexpr std::array kMultiples{1.0, 2.0, 5.0};
constexpr std::array kTimeSteps{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200};
constexpr std::array kTimeDecades{1, 10, 60, 600, 3600, 8 * 3600, 72 * 3600};

/// The least of 1, 2, 5, 10, 20 and so on, times a power of ten, that is no less than `least`.
double round_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  const auto* multiple = std::ranges::lower_bound(kMultiples, least / decade);
  return decade * (multiple == kMultiples.end() ? 10 : *multiple);
}

std::string latency_label(double microseconds) {
  if (microseconds < 1e3) return fmt::format("{:g} µs", microseconds);
  return microseconds < 1e6 ? fmt::format("{:g} ms", microseconds / 1e3)
                            : fmt::format("{:g} s", microseconds / 1e6);
}

std::string time_label(double seconds) {
  if (seconds == 0) return "0";
  const std::string label = format_duration(Seconds{seconds});
  return label.ends_with("00s") || label.ends_with("00m") ? label.substr(0, label.size() - 3)
                                                          : label;
}

std::vector<Axis::Tick> every(double step, const Axis& axis, std::string (*label)(double)) {
  std::vector<Axis::Tick> ticks;
  for (auto i = std::llround(std::ceil(axis.low / step)); i * step <= axis.high; ++i)
    ticks.push_back({i * step, label(i * step)});
  return ticks;
}

}  // namespace

double Axis::share(double value) const {
  value = std::clamp(value, low, high);
  return is_logarithmic ? std::log(value / low) / std::log(high / low)
                        : (value - low) / (high - low);
}

std::vector<Axis::Tick> Axis::latency_ticks() const {
  if (high < 8 * low) return every(round_step((high - low) / kMostSteps), *this, latency_label);
  std::vector<Tick> ticks;
  for (int power = static_cast<int>(std::floor(std::log10(low))); power < std::log10(high);
       ++power) {
    for (const double multiple : kMultiples) {
      const double value = multiple * std::pow(10, power);
      if (covers(value) && (multiple == 1 || high < 500 * low))
        ticks.push_back({value, latency_label(value)});
    }
  }
  return ticks;
}

std::vector<Axis::Tick> Axis::time_ticks() const {
  if (!is_logarithmic) {
    const double least = (high - low) / kMostSteps;
    const auto* step = std::ranges::lower_bound(kTimeSteps, least);
    return every(step == kTimeSteps.end() ? 3600 * round_step(least / 3600) : *step, *this,
                 time_label);
  }
  std::vector<Tick> ticks;
  for (const double seconds : kTimeDecades) {
    if (covers(seconds)) ticks.push_back({seconds, time_label(seconds)});
  }
  return ticks;
}

}  // namespace cultivar::html
