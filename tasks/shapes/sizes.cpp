#include "tasks/shapes/sizes.h"

#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/error.h"
#include "support/text.h"
#include "tasks/kernel/python_text.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/expression.h"

namespace cultivar {
namespace {

/// In place of the code for an axis that no shape shows.
constexpr const char* kHidden = "?";

bool is_level(const std::vector<std::int64_t>& values) {
  return std::ranges::count(values, values.front()) == std::ssize(values);
}

/// An axis may count FP4 values, where the tensor has a byte for two.
std::vector<std::int64_t> doubled(std::vector<std::int64_t> values) {
  for (std::int64_t& value : values) value *= 2;
  return values;
}

/// Whether, at each workload, an `expr` axis lies on the line through its values at 0 and 1 of
/// another axis, and that line is not level.
bool is_linear(Task::Reader task, unsigned derived, unsigned axis) try {
  for (const Workload::Reader workload : task.getWorkloads()) {
    AxisValues values = axis_values(task, workload);
    const auto at = [&](std::int64_t value) {
      values[str(task.getAxes()[axis].getName())] = value;
      return static_cast<double>(
          evaluate_axis(view(task.getAxes()[derived].getExpression()), values));
    };
    const double slope = at(1) - at(0);
    const std::int64_t value = workload.getAxes()[axis];
    if (slope == 0 || at(0) + (slope * static_cast<double>(value)) != at(value)) return false;
  }
  return true;
} catch (const InputError&) {
  return false;
}

}  // namespace

Sizes::Column Sizes::column_of(unsigned argument, unsigned dim) const {
  const unsigned inputs = task_.getInputs().size();
  Column column;
  for (const Workload::Reader workload : task_.getWorkloads()) {
    column.push_back(argument < inputs ? workload.getInputs()[argument].getDims()[dim]
                                       : workload.getOutputs()[argument - inputs].getDims()[dim]);
  }
  return column;
}

Sizes::Column Sizes::column_of(unsigned axis) const {
  Column column;
  for (const Workload::Reader each : task_.getWorkloads()) column.push_back(each.getAxes()[axis]);
  return column;
}

std::string Sizes::size_of(unsigned argument, unsigned dim) const {
  return dialect_ == Dialect::python ? fmt::format("inputs[{}].shape[{}]", argument, dim)
                                     : fmt::format("size_of(arguments[{}], {})", argument, dim);
}

std::string Sizes::scalar_at(unsigned input) const {
  return dialect_ == Dialect::python ? fmt::format("inputs[{}]", input)
                                     : fmt::format("arguments[{}].cast<int64_t>()", input);
}

std::optional<std::string> Sizes::shown(unsigned position) const {
  const Axis::Reader axis = task_.getAxes()[position];
  if (axis.isConstant()) return std::to_string(axis.getConstant());
  const unsigned given =
      task_.getInputs().size() + (dialect_ == Dialect::pybind ? task_.getOutputs().size() : 0);
  const Column values = column_of(position);
  for (unsigned argument = 0; argument < given; ++argument) {
    const auto shape = argument_at(task_, argument).getShape();
    for (unsigned dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] != axis.getName()) continue;
      if (column_of(argument, dim) == values) return size_of(argument, dim);
      if (doubled(column_of(argument, dim)) == values)
        return fmt::format("(2 * {})", size_of(argument, dim));
    }
  }
  return std::nullopt;
}

std::optional<std::string> Sizes::solved(unsigned position) const {
  const std::string name = str(task_.getAxes()[position].getName());
  for (unsigned i = 0; i < task_.getAxes().size(); ++i) {
    const Axis::Reader axis = task_.getAxes()[i];
    const std::optional<std::string> size = axis.isExpression() ? shown(i) : std::nullopt;
    if (!size || !is_linear(task_, i, position)) continue;
    AxisCodes others;
    for (unsigned other = 0; other < task_.getAxes().size(); ++other) {
      others[str(task_.getAxes()[other].getName())] = shown(other).value_or(kHidden);
    }
    const auto at = [&](const char* value) {
      others[name] = value;
      return axis_in_python(view(axis.getExpression()), others);
    };
    std::string code = fmt::format("int(({0} - {1}) // ({2} - {1}))", *size, at("0"), at("1"));
    if (code.find(kHidden) == std::string::npos) return code;
  }
  return std::nullopt;
}

std::string Sizes::axis_at(unsigned position) const {
  if (const auto code = shown(position)) return *code;
  const Axis::Reader axis = task_.getAxes()[position];
  if (dialect_ == Dialect::python && axis.isExpression()) {
    AxisCodes others;
    for (unsigned i = 0; i < task_.getAxes().size(); ++i) {
      const Axis::Reader other = task_.getAxes()[i];
      const bool is_named =
          view(axis.getExpression()).find(view(other.getName())) != std::string_view::npos;
      if (is_named && (i < position || !other.isExpression()))
        others[str(other.getName())] = axis_at(i);
    }
    return "int" + axis_in_python(view(axis.getExpression()), others);
  }
  if (const auto code = dialect_ == Dialect::python ? solved(position) : std::nullopt) return *code;
  for (unsigned i = 0; i < task_.getInputs().size(); ++i) {
    if (axis_followed_by(task_, i) == position) return scalar_at(i);
  }
  return looked_up(column_of(position), view(axis.getName()));
}

std::map<Sizes::Column, std::string> Sizes::varying_clues() const {
  const bool python = dialect_ == Dialect::python;
  std::map<Column, std::string> clues;
  for (unsigned i = 0; i < task_.getInputs().size(); ++i) {
    for (unsigned dim = 0; dim < argument_at(task_, i).getShape().size(); ++dim)
      clues.emplace(column_of(i, dim), python ? "int(" + size_of(i, dim) + ")" : size_of(i, dim));
    Column scalars;
    for (const Workload::Reader workload : task_.getWorkloads()) {
      const Input::Reader input = workload.getInputs()[i];
      if (input.isScalar() && input.getScalar().isInteger())
        scalars.push_back(input.getScalar().getInteger());
    }
    if (scalars.size() != task_.getWorkloads().size()) continue;
    clues.emplace(scalars, scalar_at(i));
  }
  std::erase_if(clues, [](const auto& clue) { return is_level(clue.first); });
  return clues;
}

std::string Sizes::looked_up(const Column& values, std::string_view name) const {
  if (is_level(values)) return std::to_string(values.front());
  const bool python = dialect_ == Dialect::python;
  const std::map<Column, std::string> clues = varying_clues();
  std::map<std::string, std::int64_t> table;
  std::string key;
  for (const auto& [column, code] : clues) key += code + ", ";
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::string known;
    for (const auto& [column, code] : clues) known += fmt::format("{}, ", column[i]);
    if (table.emplace(known, values[i]).first->second == values[i]) continue;
    throw InputError{
        "{}: no input's shape or value shows '{}', so no caller could tell a kernel; pass it as a "
        "scalar input",
        task_.getName(), name};
  }
  std::string entries;
  for (const auto& [known, value] : table) {
    entries += python ? fmt::format("({}): {}, ", known, value)
                      : fmt::format("{{{{{}}}, {}}}, ", known, value);
  }
  return python ? fmt::format("{{{}}}[({})]", entries, key)
                : fmt::format("Table{{{}}}.at({{{}}})", entries, key);
}

std::vector<std::string> Sizes::variable_axes() const {
  std::vector<std::string> codes;
  for (unsigned i = 0; i < task_.getAxes().size(); ++i) {
    if (task_.getAxes()[i].isVariable()) codes.push_back(axis_at(i));
  }
  return codes;
}

std::vector<std::string> Sizes::dims(unsigned argument,
                                     const std::function<std::string(unsigned)>& axis_code,
                                     std::string_view division) const {
  std::vector<std::string> codes;
  for (const auto name : argument_at(task_, argument).getShape()) {
    const Column values = column_of(argument, codes.size());
    unsigned axis = 0;
    while (axis < task_.getAxes().size() && task_.getAxes()[axis].getName() != name) ++axis;
    const Column named = axis < task_.getAxes().size() ? column_of(axis) : Column{};
    if (named == values) {
      codes.push_back(axis_code(axis));
    } else if (named == doubled(values)) {
      codes.push_back(fmt::format("{} {} 2", axis_code(axis), division));
    } else {
      codes.push_back(looked_up(values, view(name)));
    }
  }
  return codes;
}

std::string python_outputs_for(Task::Reader task, Target target) {
  const Sizes sizes{task, Sizes::Dialect::python};
  std::string device = python_string(name_of(target));
  for (unsigned i = task.getInputs().size(); i-- > 0;) {
    if (!task.getInputs()[i].getByValue()) device = fmt::format("inputs[{}].device", i);
  }
  const auto axis_code = [&](unsigned axis) { return sizes.axis_at(axis); };
  std::string forms;
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    const std::vector<std::string> dims = sizes.dims(task.getInputs().size() + i, axis_code, "//");
    forms += fmt::format("        ([{}], {}),\n", join(dims, ", "),
                         python_dtype(task.getOutputs()[i].getDtype()));
  }
  return fmt::format(R"(def _outputs_for(inputs, buffers=None):
    forms = [
{}    ]
    return [
        torch.empty(shape, dtype=dtype, device={}) if buffer is None else buffer.view(shape)
        for (shape, dtype), buffer in zip(forms, buffers or [None] * len(forms))
    ]
)",
                     forms, device);
}

}  // namespace cultivar
