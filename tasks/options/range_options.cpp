#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "protocol/fields.h"
#include "support/source/tokens.h"
#include "support/text.h"
#include "tasks/options/keys.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr double kLargestAxis = 0x1p40;

std::int64_t whole_number(const Option& entry, double least) {
  const double number = parse_number(entry.text()).value_or(-1);
  if (number < least || number > kLargestAxis || number != std::floor(number)) {
    entry.refuse("'{}' does not fit here; write a whole number from {} to {:.0f}", entry.text(),
                 least, kLargestAxis);
  }
  return static_cast<std::int64_t>(number);
}

Record<AxisRange> read_range(const Option& entry) {
  constexpr const char* kRemedy = "write it like {min: 1, max: 2048, multiple_of: 1}";
  if (!entry.value.IsMap()) entry.refuse("this is not a range; {}", kRemedy);
  std::map<std::string, std::int64_t> given{{"multiple_of", 1}};
  for (const Option& each : entry.entries({"min", "max", "multiple_of"}))
    given[each.key] = whole_number(each, each.key == "multiple_of" ? 1 : 0);
  if (given.size() < 3) entry.refuse("a range needs both ends; {}", kRemedy);

  const std::int64_t step = given["multiple_of"];
  const std::int64_t least = (given["min"] + step - 1) / step * step;
  const std::int64_t most = given["max"] / step * step;
  if (least > most) {
    entry.refuse("no {} lies from {} to {}; widen the range",
                 step > 1 ? fmt::format("multiple of {}", step) : "value", given["min"],
                 given["max"]);
  }
  return Record<AxisRange>::build([&](AxisRange::Builder range) {
    range.setAxis(entry.key);
    range.setMin(least);
    range.setMax(most);
    range.setMultipleOf(step);
  });
}

/// The axis, and the `expr` axes that are computed from it.
std::set<std::string> axes_that_follow(const std::string& name, Task::Reader task) {
  std::set<std::string> names{name};
  for (const Axis::Reader axis : task.getAxes()) {
    if (!axis.isExpression()) continue;
    for (const Token& token : tokens_of(view(axis.getExpression()), Syntax::python)) {
      if (names.contains(std::string{token.text})) names.insert(str(axis.getName()));
    }
  }
  return names;
}

void check_axis(const Option& entry, Task::Reader task) {
  for (const Axis::Reader axis : task.getAxes()) {
    if (view(axis.getName()) == entry.key && !axis.isVariable())
      entry.refuse("a kernel is told only the var axes; make it one in definition.json");
  }
  if (const auto input = recording_sized_by(task, axes_that_follow(entry.key, task))) {
    entry.refuse(
        "the input '{}' is recorded, and has no values at another size; remove this range, or "
        "make that input with custom_inputs_entrypoint",
        input->getName());
  }
}

}  // namespace

void set_ranges(const Option& option, Task::Builder task) {
  if (task.getBenchmark() != Benchmark::SOL_EXEC_BENCH) {
    option.refuse(
        "this problem's shapes are fixed by its benchmark; remove the key, or write the task as a "
        "definition.json");
  }
  std::vector<Record<AxisRange>> ranges;
  for (const Option& entry : option.entries(names_of(task.asReader().getAxes()))) {
    check_axis(entry, task);
    ranges.push_back(read_range(entry));
  }
  std::ranges::sort(ranges, {}, [&](const auto& range) { return axis_of(task, *range); });
  if (!ranges.empty()) fill(task.initRanges(ranges.size()), ranges);
}

}  // namespace cultivar
