#include "results/html/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "results/html/axis.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/statistics.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

using Point = Chart::Point;
using Points = std::vector<Point>;

/// Paths are drawn on a square of this side, which is stretched to fit.
constexpr double kSide = 1000;
constexpr double kFailedLane = -0.06;
constexpr double kLineOfText = 0.06;
constexpr std::size_t kColumns = 100;
/// The plot stretches this many times past the champions to take in the cloud or a level.
constexpr double kReach = 3;

/// Logarithmic where the search ran long after most of its gains, which would share a few pixels.
Axis time_axis(const Chart& chart) {
  const double end = std::max(chart.seconds, 1.0);
  const Points& champions = chart.champions;
  if (champions.size() > 2 && end > 30 && champions[champions.size() / 2].seconds < end / 20)
    return {std::max(0.1, 0.7 * champions[0].seconds), end, true};
  return {0, end, false};
}

Axis latency_axis(const Chart& chart) {
  Samples cloud;
  for (const Point& point : chart.passed) cloud.push_back(point.latency_us);
  std::ranges::sort(cloud);
  Samples shown{cloud.front()};
  for (const Point& point : chart.champions) shown.push_back(point.latency_us);
  shown.push_back(std::min(cloud[cloud.size() * 19 / 20], kReach * std::ranges::max(shown)));
  const Axis near{cloud.front() / kReach, std::ranges::max(shown) * std::sqrt(kReach)};
  for (const Chart::Level& level : chart.levels) {
    const bool is_unbeaten = level.is_baseline && level.latency_us < cloud.front();
    if (is_unbeaten || near.covers(level.latency_us)) shown.push_back(level.latency_us);
  }
  const auto [low, high] = std::ranges::minmax(shown);
  const double margin = std::max(1.02, std::pow(high / low, 0.07));
  return {low / margin, high * margin, true};
}

class Plot {
 public:
  explicit Plot(const Chart& chart) : time_{time_axis(chart)}, latency_{latency_axis(chart)} {}

  [[nodiscard]] bool is_time_logarithmic() const { return time_.is_logarithmic; }
  [[nodiscard]] bool shows(const Point& point) const { return latency_.covers(point.latency_us); }

  /// Each column of the plot keeps its fastest point, and an even sample of the rest.
  [[nodiscard]] Points thinned(const Points& points, std::size_t most) const {
    if (points.size() <= most) return points;
    const std::size_t count = std::clamp<std::size_t>(most / 3, 1, kColumns);
    std::map<long, Points> columns;
    for (const Point& point : points) columns[std::lround(x(point) * (count - 1))].push_back(point);
    Points kept;
    for (auto& [number, column] : columns) {
      std::iter_swap(column.begin(), std::ranges::min_element(column, {}, &Point::latency_us));
      const std::size_t share = std::min(column.size(), most / columns.size());
      for (std::size_t i = 0; i < share; ++i) kept.push_back(column[i * column.size() / share]);
    }
    return kept;
  }

  [[nodiscard]] Markup grid() const {
    Markup lines;
    for (const Axis::Tick& tick : latency_.latency_ticks()) {
      lines += markup(R"(<svg y="{}"><line x2="100%"/><text x="-10" class="left">{}</text></svg>)",
                      place(y(tick.value)), tick.label);
    }
    for (const Axis::Tick& tick : time_.time_ticks()) {
      lines += markup(R"(<svg x="{}" y="100%"><line y2="5"/><text y="20">{}</text></svg>)",
                      place(time_.share(tick.value)), tick.label);
    }
    return markup(R"(<g class="grid">{}<line y1="100%" x2="100%" y2="100%"/></g>)", lines);
  }

  /// Each is named on the side of its line that faces away from the champion and its neighbour.
  [[nodiscard]] Markup levels(const Chart& chart) const {
    const double best_us = chart.champions.empty() ? 0 : chart.champions.back().latency_us;
    std::vector<Chart::Level> all = chart.levels;
    std::erase_if(all, [&](const auto& level) { return !latency_.covers(level.latency_us); });
    std::ranges::sort(all, {}, &Chart::Level::latency_us);
    Markup lines;
    const auto is_crowded = [&](std::size_t i) {
      return i + 1 < all.size() && y(all[i].latency_us) - y(all[i + 1].latency_us) < kLineOfText;
    };
    double end = 1;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool has_room_under = i == 0 || !is_crowded(i - 1);
      const bool is_under = is_crowded(i) || (all[i].latency_us < best_us && has_room_under);
      lines += markup(
          R"(<svg y="{}" class="level"><line x2="100%"/><text x="{}" y="{}">{}</text></svg>)",
          place(y(all[i].latency_us)), place(end), is_under ? 13 : -6, all[i].name);
      end = is_crowded(i) && is_crowded(i + 1) ? end - 0.3 : 1;
    }
    return lines;
  }

  /// One path, however many points.
  [[nodiscard]] Markup dots(const char* kind, const Points& points) const {
    std::string path;
    for (const Point& point : points)
      path += fmt::format("M{:.0f} {:.0f}h.01", kSide * x(point), kSide * y(point.latency_us));
    return stretched(kind, path);
  }

  [[nodiscard]] Markup steps(const Points& points) const {
    if (points.empty()) return {};
    std::string path =
        fmt::format("M{:.1f} {:.1f}", kSide * x(points[0]), kSide * y(points[0].latency_us));
    for (const Point& point : points)
      path += fmt::format("H{:.1f}V{:.1f}", kSide * x(point), kSide * y(point.latency_us));
    return stretched("best", fmt::format("{}H{}", path, kSide));
  }

  /// Each with a tip that names it.
  [[nodiscard]] Markup marks(const char* kind, const Markup& shape, const Points& points) const {
    Markup all;
    for (const Point& point : points) {
      all += markup(R"(<svg x="{}" y="{}" class="{}"><title>{}, {}, after {}</title>{}</svg>)",
                    place(x(point)), place(y(point.latency_us)), kind, variant_name(point.variant),
                    point.latency_us > 0 ? latency(point.latency_us) : "no time",
                    format_duration(Seconds{point.seconds}), shape);
    }
    return all;
  }

  [[nodiscard]] static Markup lane() {
    return markup(R"(<g class="grid"><text x="-10" y="{}" class="left">failed</text></g>)",
                  place(kFailedLane));
  }

 private:
  [[nodiscard]] double x(const Point& point) const { return time_.share(point.seconds); }
  [[nodiscard]] double y(double latency_us) const {
    return std::isnan(latency_us) ? kFailedLane : 1 - latency_.share(latency_us);
  }

  static std::string place(double share) { return fmt::format("{:.2f}%", 100 * share); }

  static Markup stretched(const char* kind, const std::string& path) {
    return markup(
        R"(<svg viewBox="0 0 {} {}" preserveAspectRatio="none"><path class="{}" d="{}"/></svg>)",
        kSide, kSide, kind, path);
  }

  Axis time_;
  Axis latency_;
};

Markup legend_entry(const char* name, const char* kind, const Markup& shape, const Points& points) {
  if (points.empty()) return {};
  return markup(R"(<li><svg viewBox="-6 -6 12 12" class="{}">{}</svg>{}</li>)", kind, shape, name);
}

}  // namespace

Markup draw(const Chart& chart, std::size_t most_dots) {
  const Plot plot{chart};
  Points cloud = chart.passed;
  const std::size_t too_slow =
      std::erase_if(cloud, [&](const Point& point) { return !plot.shows(point); });
  const Points dots = plot.thinned(cloud, most_dots);
  const Points drafts = plot.thinned(chart.drafts, most_dots / 20);

  const Markup dot = markup(R"(<circle r="3"/>)");
  const Markup ring = markup(R"(<circle r="4"/>)");
  const Markup diamond = drafts.size() > 30 ? markup(R"(<path d="M0-3 3 0 0 3-3 0z"/>)")
                                            : markup(R"(<path d="M0-5 5 0 0 5-5 0z"/>)");
  const Markup cross = markup(R"(<path d="M-4-4 4 4M-4 4 4-4"/>)");
  const Markup legend = legend_entry("Champion", "crowned", ring, chart.champions) +
                        legend_entry("Variant", "tried", dot, dots) +
                        legend_entry("Draft", "draft", diamond, drafts) +
                        legend_entry("Withdrawn", "withdrawn", cross, chart.withdrawn);
  const Markup layers =
      plot.grid() + (chart.failed.empty() && chart.withdrawn.empty() ? Markup{} : Plot::lane()) +
      plot.dots(dots.size() > 1000 ? "cloud dense" : "cloud", dots) +
      plot.dots("cloud failed", plot.thinned(chart.failed, most_dots / 10)) + plot.levels(chart) +
      plot.steps(chart.champions) + plot.marks("draft", diamond, drafts) +
      plot.marks("withdrawn", cross, chart.withdrawn) +
      plot.marks("crowned", ring, chart.champions);

  Markup caption = plot.is_time_logarithmic() ? "Both axes are logarithmic." : "Lower is faster.";
  if (!dots.empty()) caption += " Most dots are single screens, which can be lucky.";
  if (dots.size() < cloud.size())
    caption += markup(" {} of {} are drawn.", grouped(dots.size()), grouped(cloud.size()));
  if (drafts.size() < chart.drafts.size())
    caption += markup(" {} of {} are marked.", drafts.size(), amount(chart.drafts.size(), "draft"));
  if (too_slow > 0) caption += markup(" Off the top: {}.", amount(too_slow, "slower variant"));
  if (!std::ranges::is_sorted(chart.champions, std::greater{}, &Point::latency_us))
    caption += " Where the line rises, the device drifted between measurements.";
  return markup(R"(<figure class="chart"><header><h2>Best latency over time</h2>)"
                R"(<ul class="legend">{}</ul></header><div class="plot">)"
                R"(<svg role="img" aria-label="Best latency over time">{}</svg></div>{}</figure>)",
                legend, layers, aside(caption));
}

}  // namespace cultivar::html
