#pragma once

#include <string>
#include <vector>

namespace cultivar::html {

/// One side of a chart. It needs `low < high`, and `0 < low` to be logarithmic.
struct Axis {
  struct Tick {
    double value;
    std::string label;
  };

  double low;
  double high;
  bool is_logarithmic;

  /// From 0 at `low` to 1 at `high`, and held between those.
  [[nodiscard]] double share(double value) const;
  [[nodiscard]] bool covers(double value) const { return value >= low && value <= high; }

  /// A few round values, for an axis of microseconds and for one of seconds.
  [[nodiscard]] std::vector<Tick> latency_ticks() const;
  [[nodiscard]] std::vector<Tick> time_ticks() const;
};

}  // namespace cultivar::html
