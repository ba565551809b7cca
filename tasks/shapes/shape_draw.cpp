#include "tasks/shapes/shape_draw.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>
#include <set>

#include "protocol/fields.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using Values = std::vector<std::int64_t>;  ///< One for each range.

/// Narrow ranges have few shapes, and an expression may rule most of those out.
constexpr unsigned kTriesPerShape = 50;

/// The whole numbers that the text spells, as C++ or Python would, less their signs.
std::set<std::int64_t> numbers_in(std::string_view source) {
  std::string text{source};
  std::erase_if(text, [](char c) { return c == '\'' || c == '_'; });
  std::set<std::int64_t> numbers;
  constexpr std::string_view kDigits = "0123456789";
  std::string_view rest = text;
  while (rest.find_first_of(kDigits) != std::string_view::npos) {
    rest.remove_prefix(rest.find_first_of(kDigits));
    const bool is_hexadecimal = rest.starts_with("0x");
    rest.remove_prefix(is_hexadecimal ? 2 : 0);
    std::int64_t number = 0;
    const auto [end, error] =
        std::from_chars(rest.begin(), rest.end(), number, is_hexadecimal ? 16 : 10);
    if (error == std::errc{}) numbers.insert(number);
    rest = {end, rest.end()};
  }
  return numbers;
}

class Drawer {
 public:
  Drawer(Task::Reader task, const ShapeDraw& draw)
      : task_{task}, ranges_{task.getRanges()}, draw_{draw}, random_{draw.seed} {
    for (const Workload::Reader workload : task.getWorkloads())
      seen_.insert(to_vector(workload.getAxes()));
    std::set<std::int64_t> marks = numbers_in(draw.source);
    for (int power = 0; power <= 40; ++power) marks.insert(std::int64_t{1} << power);
    for (const AxisRange::Reader range : ranges_)
      marks_.emplace_back(marks.lower_bound(range.getMin()), marks.upper_bound(range.getMax()));
  }

  std::vector<Record<Workload>> draw() && {
    add_ends();
    for (unsigned turn = 0; turn < kTriesPerShape * draw_.count && !is_full(); ++turn) {
      const unsigned axis = turn / 4 % ranges_.size();
      const Workload::Reader base = any_workload();
      Values values = turn % 4 == 0 ? values_of(base) : any_values();
      if (turn % 4 == 1 && !marks_[axis].empty())
        values[axis] = marks_[axis][below(marks_[axis].size())];
      if (turn % 4 < 2) values[axis] = beside(axis, values[axis]);
      // Code for one workload may test some of its axes, and take the others for granted.
      if (turn % 4 == 0 && values == values_of(base)) values[axis] = any_values()[axis];
      for (unsigned i = 0; turn % 4 == 2 && i < values.size(); ++i) values[i] = odd(i, values[i]);
      add(base, values, axis, draw_.usual_bytes);
    }
    return std::move(drawn_);
  }

 private:
  void add_ends() {
    Values least;
    Values most;
    for (const AxisRange::Reader range : ranges_) {
      least.push_back(range.getMin());
      most.push_back(range.getMax());
    }
    add(any_workload(), least, std::nullopt, draw_.most_bytes);
    add(any_workload(), most, std::nullopt, draw_.most_bytes);
    for (unsigned axis = 0; axis < ranges_.size(); ++axis) {
      for (const std::int64_t end : {least[axis], most[axis]}) {
        Values values = any_values();
        values[axis] = end;
        add(any_workload(), values, axis, draw_.usual_bytes);
      }
    }
  }

  /// A shape that is too large has its axes halved in turn, and the `kept` one last of all.
  void add(Workload::Reader base, Values values, std::optional<unsigned> kept,
           std::uint64_t most_bytes) {
    while (!is_full()) {
      const auto workload = workload_at(task_, base, values);
      if (workload && bytes_of(task_, **workload) <= most_bytes) {
        if (seen_.insert(to_vector((*workload)->getAxes())).second) drawn_.push_back(*workload);
        return;
      }
      std::vector<unsigned> open;
      for (unsigned axis = 0; axis < values.size(); ++axis) {
        if (values[axis] > ranges_[axis].getMin()) open.push_back(axis);
      }
      if (open.empty()) return;
      if (open.size() > 1) std::erase(open, kept);
      if (open.front() == kept) most_bytes = std::max(most_bytes, draw_.most_bytes);
      if (workload && bytes_of(task_, **workload) <= most_bytes) continue;
      const unsigned axis = open[below(open.size())];
      values[axis] = within(axis, values[axis] / 2);
    }
  }

  [[nodiscard]] bool is_full() const { return drawn_.size() >= draw_.count; }
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  Workload::Reader any_workload() {
    return task_.getWorkloads()[below(task_.getWorkloads().size())];
  }

  [[nodiscard]] std::int64_t within(unsigned axis, std::int64_t value) const {
    const AxisRange::Reader range = ranges_[axis];
    return std::clamp(value - (value % range.getMultipleOf()), range.getMin(), range.getMax());
  }

  [[nodiscard]] Values values_of(Workload::Reader workload) const {
    Values values;
    for (const AxisRange::Reader range : ranges_)
      values.push_back(within(values.size(), workload.getAxes()[axis_of(task_, range)]));
    return values;
  }

  /// Each order of magnitude is as likely as the next.
  Values any_values() {
    Values values;
    for (const AxisRange::Reader range : ranges_) {
      std::uniform_real_distribution<double> logarithm{
          std::log1p(static_cast<double>(range.getMin())),
          std::log1p(static_cast<double>(range.getMax() + range.getMultipleOf()))};
      values.push_back(
          within(values.size(), static_cast<std::int64_t>(std::expm1(logarithm(random_)))));
    }
    return values;
  }

  /// The value, or one step to either side.
  std::int64_t beside(unsigned axis, std::int64_t value) {
    const auto steps = static_cast<std::int64_t>(below(3)) - 1;
    return within(axis, value + (steps * ranges_[axis].getMultipleOf()));
  }

  /// An odd number of steps, which no vector or tile divides.
  [[nodiscard]] std::int64_t odd(unsigned axis, std::int64_t value) const {
    const std::int64_t step = ranges_[axis].getMultipleOf();
    return within(axis, ((value / step) | 1) * step);
  }

  Task::Reader task_;
  capnp::List<AxisRange>::Reader ranges_;
  ShapeDraw draw_;
  std::mt19937_64 random_;
  std::vector<Values> marks_;  ///< For each range, the numbers in it at which code may branch.
  std::set<Values> seen_;
  std::vector<Record<Workload>> drawn_;
};

}  // namespace

std::vector<Record<Workload>> draw_shapes(Task::Reader task, const ShapeDraw& draw) {
  if (task.getRanges().size() == 0) return {};
  return Drawer{task, draw}.draw();
}

}  // namespace cultivar
