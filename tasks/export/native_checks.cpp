#include "tasks/export/native_checks.h"

#include <fmt/ranges.h>

#include "support/text.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"

namespace cultivar {

NativeChecks::NativeChecks(const Winner& winner, const std::vector<std::string>& names)
    : task_{*winner.task}, shapes_{winner, Language::CPP}, names_{names} {}

std::string NativeChecks::of_axes() const {
  const unsigned arguments = task_.getInputs().size() + task_.getOutputs().size();
  std::vector<std::string> axes;
  for (unsigned next = arguments; const Axis::Reader axis : task_.getAxes()) {
    axes.push_back(axis.isVariable()   ? "(double)" + names_[next++]
                   : axis.isConstant() ? fmt::format("{}.0", axis.getConstant())
                                       : "0");
  }
  for (const auto& [input, axis] : shapes_.follows()) {
    if (task_.getAxes()[axis].isSetting()) axes[axis] = "(double)" + names_[input];
  }
  if (axes.empty()) return "";
  std::string text =
      fmt::format("  __attribute__((unused)) double a[] = {{{}}};\n", join(axes, ", "));
  std::vector<std::string> tests{shapes_.condition()};
  const auto require_whole = [&](const std::string& value, std::string_view least) {
    tests.push_back(
        fmt::format("{0} >= {1} && {0} < 9e18 && {0} == (double)(long long)({0})", value, least));
  };
  for (const auto& [axis, code] : shapes_.derived()) {
    text += fmt::format("  a[{}] = {};\n", axis, code);
    require_whole(fmt::format("a[{}]", axis), "-9e18");
  }
  std::set<std::string> sizes;
  for (unsigned i = 0; i < arguments; ++i)
    std::ranges::copy(shapes_.dims(i), std::inserter(sizes, sizes.end()));
  for (unsigned i = 0; i < task_.getAxes().size(); ++i) {
    // The condition holds these to whole numbers.
    if (!task_.getAxes()[i].isExpression()) sizes.erase(fmt::format("a[{}]", i));
  }
  for (const std::string& size : sizes) {
    if (size.starts_with("a[")) require_whole(size, "0");
  }
  return text + fmt::format("  if (!({}))\n    return \"it was not tested at these axes{}\";\n",
                            join(tests, " &&\n      "), ranges_clause(task_));
}

std::string NativeChecks::of_scalars() const {
  std::string text;
  for (const auto& [input, axis] : shapes_.follows()) {
    text += fmt::format(
        "  if ({} != a[{}]) return \"a scalar differs from the axis that it was tested with\";\n",
        names_[input], axis);
  }
  for (const auto& [input, values] : shapes_.listed_scalars()) {
    std::vector<std::string> tests;
    for (const std::int64_t value : values)
      tests.push_back(fmt::format("{} != {}", names_[input], value));
    text +=
        fmt::format("  if ({}) return \"a scalar has an untested value\";\n", join(tests, " && "));
  }
  return text;
}

std::string NativeChecks::of_places() const {
  const unsigned inputs = task_.getInputs().size();
  const unsigned outputs = task_.getOutputs().size();
  std::vector<unsigned> tensors(outputs);
  for (unsigned i = 0; i < outputs; ++i) tensors[i] = inputs + i;
  for (unsigned i = 0; i < inputs; ++i) {
    if (!task_.getInputs()[i].getByValue()) tensors.push_back(i);
  }
  std::string text;
  for (unsigned i = 0; i < outputs; ++i) {
    if (const auto input = overwritten_by(task_, task_.getOutputs()[i])) {
      std::erase(tensors, *input);
      text += fmt::format("  if ({} != {}) return \"it was tested only in place\";\n",
                          names_[*input], names_[inputs + i]);
    }
  }
  if (tensors.size() < 2) return text;
  std::vector<std::string> starts;
  std::vector<std::string> bytes;
  for (const unsigned i : tensors) {
    starts.push_back("(double)(__UINTPTR_TYPE__)" + names_[i]);
    bytes.push_back(shapes_.bytes(i));
  }
  return text + fmt::format(R"(  const double at[] = {{{}}};
  const double bytes[] = {{{}}};
  for (int i = 0; i < {}; ++i)
    for (int j = i + 1; j < {}; ++j)
      if (bytes[i] * bytes[j] > 0 && at[i] < at[j] + bytes[j] && at[j] < at[i] + bytes[i])
        return "an output overlaps another tensor";
)",
                            join(starts, ",\n                       "), join(bytes, ", "), outputs,
                            tensors.size());
}

}  // namespace cultivar
