#pragma once

#include <cstdint>
#include <vector>

#include "results/html/markup.h"

namespace cultivar::html {

/// Latency against a search's clock.
struct Chart {
  struct Point {
    double seconds;
    double latency_us;  ///< NaN for a kernel that failed, which goes in a lane above the plot.
    std::uint64_t variant;
  };
  struct Level {
    const char* name;
    double latency_us;        ///< One that is NaN, or far from the points, is not drawn,
    bool is_baseline = true;  ///< but for a baseline that is faster than them all.
  };

  double seconds;
  std::vector<Point> passed;
  std::vector<Point> failed;
  std::vector<Point> drafts;
  std::vector<Point> champions;  ///< In order of time.
  std::vector<Point> withdrawn;
  std::vector<Level> levels;
};

/// As SVG that fills any width, with a legend and a caption. The cloud is thinned to about
/// `most_dots`. Some point must have passed.
Markup draw(const Chart& chart, std::size_t most_dots);

}  // namespace cultivar::html
