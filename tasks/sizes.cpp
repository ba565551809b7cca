#include "tasks/sizes.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/error.h"
#include "support/text.h"
#include "tasks/python_text.h"

namespace cultivar {
namespace {

bool is_level(const std::vector<std::int64_t>& values) {
  return std::ranges::count(values, values.front()) == std::ssize(values);
}

std::optional<unsigned> axis_named(Task::Reader task, std::string_view name) {
  for (unsigned i = 0; i < task.getAxes().size(); ++i) {
    if (view(task.getAxes()[i].getName()) == name) return i;
  }
  return std::nullopt;
}

}  // namespace

Argument::Reader Sizes::argument_at(unsigned position) const {
  const unsigned inputs = task_.getInputs().size();
  return position < inputs ? task_.getInputs()[position] : task_.getOutputs()[position - inputs];
}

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

std::string Sizes::axis_at(unsigned position) const {
  const Axis::Reader axis = task_.getAxes()[position];
  if (axis.isConstant()) return std::to_string(axis.getConstant());
  const unsigned given =
      task_.getInputs().size() + (dialect_ == Dialect::pybind ? task_.getOutputs().size() : 0);
  const Column values = column_of(position);
  for (unsigned argument = 0; argument < given; ++argument) {
    const auto shape = argument_at(argument).getShape();
    for (unsigned dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] == axis.getName() && column_of(argument, dim) == values)
        return size_of(argument, dim);
    }
  }
  if (axis.isExpression() && dialect_ == Dialect::python)
    return fmt::format("int({})", substituted(view(axis.getExpression())));
  return looked_up(values, view(axis.getName()));
}

/// Loading the task has checked that it holds only numbers, operators and earlier axes.
std::string Sizes::substituted(std::string_view expression) const {
  const auto in_word = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
  };
  std::string code;
  while (!expression.empty()) {
    const std::string_view word{expression.begin(), std::ranges::find_if_not(expression, in_word)};
    const std::string_view token = word.empty() ? expression.substr(0, 1) : word;
    const std::optional<unsigned> axis = axis_named(task_, word);
    code += axis ? axis_at(*axis) : std::string{token};
    expression.remove_prefix(token.size());
  }
  return code;
}

std::map<Sizes::Column, std::string> Sizes::varying_clues() const {
  const bool python = dialect_ == Dialect::python;
  std::map<Column, std::string> clues;
  for (unsigned i = 0; i < task_.getInputs().size(); ++i) {
    for (unsigned dim = 0; dim < argument_at(i).getShape().size(); ++dim)
      clues.emplace(column_of(i, dim), python ? "int(" + size_of(i, dim) + ")" : size_of(i, dim));
    Column scalars;
    for (const Workload::Reader workload : task_.getWorkloads()) {
      const Input::Reader input = workload.getInputs()[i];
      if (input.isScalar() && input.getScalar().isInteger())
        scalars.push_back(input.getScalar().getInteger());
    }
    if (scalars.size() != task_.getWorkloads().size()) continue;
    clues.emplace(scalars, python ? fmt::format("inputs[{}]", i)
                                  : fmt::format("arguments[{}].cast<int64_t>()", i));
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

std::vector<std::string> Sizes::dims(unsigned argument) const {
  std::vector<std::string> codes;
  for (const auto name : argument_at(argument).getShape()) {
    const Column values = column_of(argument, codes.size());
    const std::optional<unsigned> axis = axis_named(task_, view(name));
    // An axis may count FP4 values, where the tensor has a byte for two.
    codes.push_back(axis && column_of(*axis) == values ? axis_at(*axis)
                                                       : looked_up(values, view(name)));
  }
  return codes;
}

std::string python_outputs_for(Task::Reader task, Target target) {
  const Sizes sizes{task, Sizes::Dialect::python};
  std::string device = python_string(name_of(target));
  for (unsigned i = task.getInputs().size(); i-- > 0;) {
    if (!task.getInputs()[i].getByValue()) device = fmt::format("inputs[{}].device", i);
  }
  std::string forms;
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    forms +=
        fmt::format("        ([{}], {}),\n", join(sizes.dims(task.getInputs().size() + i), ", "),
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
