#include "tasks/export/tested_shapes.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/sizes.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

std::string axis_code(unsigned axis) { return fmt::format("a[{}]", axis); }

}  // namespace

TestedShapes::TestedShapes(const Winner& winner, Language language)
    : task_{*winner.task},
      most_bytes_{winner.most_bytes},
      in_python_{language == Language::PYTHON} {
  for (unsigned i = 0; const Axis::Reader axis : task_.getAxes())
    codes_[str(axis.getName())] = axis_code(i++);
  for (unsigned i = 0; i < task_.getInputs().size(); ++i) {
    if (const auto axis = axis_followed_by(task_, i)) follows_[i] = *axis;
  }
}

bool TestedShapes::is_given(unsigned axis) const {
  const auto is_followed = [&](const auto& entry) { return entry.second == axis; };
  return task_.getAxes()[axis].isVariable() ||
         (task_.getAxes()[axis].isSetting() && std::ranges::any_of(follows_, is_followed));
}

std::map<unsigned, std::string> TestedShapes::derived() const {
  std::map<unsigned, std::string> codes;
  for (unsigned i = 0; i < task_.getAxes().size(); ++i) {
    if (task_.getAxes()[i].isExpression())
      codes[i] = formula(view(task_.getAxes()[i].getExpression()));
  }
  return codes;
}

std::string TestedShapes::formula(std::string_view expression) const {
  if (const auto axis = codes_.find(expression); axis != codes_.end()) return axis->second;
  return (in_python_ ? axis_in_python : axis_in_cpp)(expression, codes_);
}

std::vector<std::string> TestedShapes::dims(unsigned argument) const {
  return Sizes{task_, Sizes::Dialect::python}.dims(argument, axis_code, "/");
}

std::string TestedShapes::bytes(unsigned argument) const {
  std::string code = fmt::format("{}.0", size_of(argument_at(task_, argument).getDtype()));
  for (const std::string& size : dims(argument)) code += fmt::format(" * ({})", size);
  return code;
}

std::map<unsigned, std::set<std::int64_t>> TestedShapes::listed_scalars() const {
  std::map<unsigned, std::set<std::int64_t>> listed;
  for (unsigned i = 0; i < task_.getInputs().size(); ++i) {
    std::set<std::int64_t> values;
    bool is_held = false;
    for (const Workload::Reader workload : task_.getWorkloads()) {
      const Input::Reader source = workload.getInputs()[i];
      if (!source.isScalar() || !source.getScalar().isInteger()) continue;
      values.insert(source.getScalar().getInteger());
      is_held |= sizes_in(workload).contains(source.getScalar().getInteger());
    }
    if (is_held && !follows_.contains(i)) listed[i] = std::move(values);
  }
  return listed;
}

std::string TestedShapes::at_a_workload(const std::vector<unsigned>& axes) const {
  if (axes.empty()) return in_python_ ? "True" : "1";
  std::set<std::string> cases;
  for (const Workload::Reader workload : task_.getWorkloads()) {
    std::vector<std::string> tests;
    tests.reserve(axes.size());
    for (const unsigned axis : axes)
      tests.push_back(fmt::format("{} == {}", axis_code(axis), workload.getAxes()[axis]));
    cases.insert("(" + join(tests, in_python_ ? " and " : " && ") + ")");
  }
  return "(" + join({cases.begin(), cases.end()}, in_python_ ? "\n        or " : " ||\n      ") +
         ")";
}

std::string TestedShapes::condition() const {
  std::vector<unsigned> given;
  std::vector<unsigned> fixed;
  for (unsigned i = 0; i < task_.getAxes().size(); ++i) {
    if (is_given(i)) given.push_back(i);
    if (is_given(i) || recording_sized_by(task_, {str(task_.getAxes()[i].getName())}))
      fixed.push_back(i);
  }
  if (task_.getRanges().size() == 0) return at_a_workload(given);
  std::vector<std::string> tests;
  for (const AxisRange::Reader range : task_.getRanges()) {
    const unsigned axis = axis_of(task_, range);
    std::erase(fixed, axis);
    const std::string value = axis_code(axis);
    tests.push_back(fmt::format("{} <= {}", range.getMin(), value));
    tests.push_back(fmt::format("{} <= {}", value, range.getMax()));
    if (range.getMultipleOf() > 1) {
      tests.push_back(fmt::format("{}{} % {} == 0", in_python_ ? "" : "(long long)", value,
                                  range.getMultipleOf()));
    }
  }
  if (most_bytes_ > 0) {
    std::vector<std::string> tensors;
    const unsigned inputs = task_.getInputs().size();
    for (unsigned i = 0; i < inputs + task_.getOutputs().size(); ++i) {
      if (i >= inputs || !task_.getInputs()[i].getByValue()) tensors.push_back(bytes(i));
    }
    tests.push_back(fmt::format("{} <= {}", join(tensors, " + "), most_bytes_));
  }
  if (!fixed.empty()) tests.push_back(at_a_workload(fixed));
  return fmt::format("(({}) {} {})", join(tests, in_python_ ? " and " : " && "),
                     in_python_ ? "or" : "||\n     ", at_a_workload(given));
}

}  // namespace cultivar
