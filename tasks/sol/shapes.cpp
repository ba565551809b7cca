#include "tasks/sol/shapes.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "protocol/fields.h"
#include "support/error.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/definition.h"

namespace cultivar {
namespace {

constexpr double kMaxTensorBytes = 0x1p40;
constexpr std::size_t kMaxUndeclaredAxes = 128;

std::int64_t derived_value(Axis::Reader axis, const AxisValues& values, const Field& given) {
  try {
    return evaluate_axis(view(axis.getExpression()), values);
  } catch (const InputError& error) {
    given.refuse("in definition.json's {} = {}: {}", axis.getName(),
                 clip(view(axis.getExpression()), 80), error.what());
  }
}

}  // namespace

Record<Task> with_undeclared_axes(const Record<Task>& task, const std::vector<Field>& given,
                                  Warnings& warnings) {
  const std::vector<std::string> declared = names_of(task->getAxes());
  if (task->getCustomInputs().size() == 0) {
    for (const Field& axes : given)
      warn_of_unknown_keys(axes, declared, "workload.jsonl: axes", warnings);
    return task;
  }
  std::set<std::string> settings;
  for (const Field& axes : given) {
    for (const Field& axis : axes.members()) {
      if (std::ranges::count(declared, axis.key()) > 0 || !settings.insert(axis.key()).second)
        continue;
      if (settings.size() > kMaxUndeclaredAxes)
        axis.refuse("over the limit of {} undeclared axes; remove some", kMaxUndeclaredAxes);
      warnings.add("workload.jsonl: axes: '{}' is not in definition.json, so only `{}` is told it",
                   axis.key(), task->getCustomInputs());
    }
  }
  if (settings.empty()) return task;
  return task.with([&](Task::Builder widened) {
    auto axes = widened.initAxes(declared.size() + settings.size());
    unsigned next = 0;
    for (const Axis::Reader axis : task->getAxes()) axes.setWithCaveats(next++, axis);
    for (const std::string& name : settings) {
      axes[next].setName(name);
      axes[next++].setSetting();
    }
  });
}

AxisValues resolve_axes(Task::Reader task, const Field& given) {
  AxisValues values;
  for (const Axis::Reader axis : task.getAxes()) {
    const std::string name = str(axis.getName());
    if (axis.isConstant()) values[name] = axis.getConstant();
    if (axis.isVariable() || axis.isSetting()) values[name] = given.at(name, "1024").count();
  }
  for (const Axis::Reader axis : task.getAxes()) {
    if (!axis.isExpression()) continue;
    values.emplace(str(axis.getName()), derived_value(axis, values, given));
  }
  // Kernels are told only the var axes, so they could not follow a change to any other.
  for (const Field& field : given.members()) {
    if (!values.contains(field.key()) || field.count() == values.at(field.key())) continue;
    field.refuse("definition.json makes this axis {}; remove it here, or make it a var axis",
                 values.at(field.key()));
  }
  return values;
}

std::vector<std::int64_t> dims_of(Argument::Reader tensor, const AxisValues& axes,
                                  const Field& given) {
  std::vector<std::int64_t> dims;
  auto bytes = static_cast<double>(size_of(tensor.getDtype()));
  for (const capnp::Text::Reader name : tensor.getShape()) {
    const auto axis = axes.find(view(name));
    const double dim = axis == axes.end() ? parse_number(view(name)).value_or(INFINITY)
                                          : static_cast<double>(axis->second);
    if (dim < 0) {
      given.refuse("'{}' would have {} = {}; choose axes that keep it at zero or more",
                   tensor.getName(), name, dim);
    }
    // An empty axis does not excuse the others, whose product is a stride.
    bytes *= std::max(dim, 1.0);
    if (bytes > kMaxTensorBytes) {
      given.refuse("'{}' would be over the limit of 1 TiB; use smaller axes", tensor.getName());
    }
    dims.push_back(static_cast<std::int64_t>(dim));
  }
  return dims;
}

}  // namespace cultivar
