#include "tasks/shapes/ranges.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/error.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/expression.h"

namespace cultivar {
namespace {

constexpr double kMostElements = 0x1p40;

AxisValues axes_at(Task::Reader task, Workload::Reader base,
                   const std::vector<std::int64_t>& values) {
  AxisValues axes = axis_values(task, base);
  for (unsigned i = 0; const AxisRange::Reader range : task.getRanges())
    axes[str(range.getAxis())] = values.at(i++);
  for (const Axis::Reader axis : task.getAxes()) {
    if (axis.isExpression())
      axes[str(axis.getName())] = evaluate_axis(view(axis.getExpression()), axes);
  }
  return axes;
}

/// Each of these two throws InputError where the task has no such shape.
std::vector<std::int64_t> sizes_of(capnp::List<capnp::Text>::Reader expressions,
                                   const AxisValues& axes) {
  std::vector<std::int64_t> sizes;
  for (const auto expression : expressions) {
    const auto axis = axes.find(view(expression));
    sizes.push_back(axis != axes.end() ? axis->second : evaluate_axis(view(expression), axes));
    if (sizes.back() < 0) throw InputError{"a size is negative"};
  }
  return sizes;
}

std::vector<std::int64_t> dims_of(Argument::Reader tensor, bool is_random, const AxisValues& axes) {
  std::vector<std::int64_t> dims = sizes_of(tensor.getShape(), axes);
  double elements = 1;
  for (const std::int64_t dim : dims) elements *= std::max(static_cast<double>(dim), 1.0);
  if (elements > kMostElements) throw InputError{"a tensor is too large"};
  if (is_random && tensor.getDtype() == Dtype::FLOAT4_E2M1 && !dims.empty()) {
    if (dims.back() % 2 != 0) throw InputError{"FP4 values are packed in pairs"};
    dims.back() /= 2;
  }
  return dims;
}

void reshape(Task::Reader task, Workload::Builder workload, const AxisValues& axes) {
  for (unsigned i = 0; const Axis::Reader axis : task.getAxes())
    workload.getAxes().set(i++, axes.at(str(axis.getName())));
  for (unsigned i = 0; i < task.getInputs().size(); ++i) {
    const Argument::Reader argument = task.getInputs()[i];
    Input::Builder input = workload.getInputs()[i];
    const std::vector<std::int64_t> dims = dims_of(argument, input.isRandom(), axes);
    if (input.isStored() && dims != to_vector(input.asReader().getDims()))
      throw InputError{"a recorded input has one size"};
    fill(input.getDims(), dims);
    if (argument.hasStrides()) fill(input.getStrides(), sizes_of(argument.getStrides(), axes));
    if (const auto axis = axis_followed_by(task, i))
      input.getScalar().setInteger(workload.getAxes()[*axis]);
  }
  for (unsigned i = 0; const Argument::Reader output : task.getOutputs()) {
    const std::vector<std::int64_t> dims = dims_of(output, false, axes);
    const std::optional<unsigned> input = overwritten_by(task, output);
    if (input && dims != to_vector(workload.asReader().getInputs()[*input].getDims()))
      throw InputError{"an output has the shape of the input that it overwrites"};
    fill(workload.getOutputs()[i++].getDims(), dims);
  }
}

/// A workload's tolerance may suit its own size alone.
void widen_to_all(Tolerance::Builder widest, Task::Reader task) {
  for (const Workload::Reader workload : task.getWorkloads()) {
    const Tolerance::Reader each = workload.getTolerance();
    widest.setMaxAtol(std::max(widest.getMaxAtol(), each.getMaxAtol()));
    widest.setMaxRtol(std::max(widest.getMaxRtol(), each.getMaxRtol()));
    widest.setMaxErrorCap(std::max(widest.getMaxErrorCap(), each.getMaxErrorCap()));
    widest.setMaxRelativeL2(std::max(widest.getMaxRelativeL2(), each.getMaxRelativeL2()));
    widest.setRequiredMatchedRatio(
        std::min(widest.getRequiredMatchedRatio(), each.getRequiredMatchedRatio()));
  }
}

}  // namespace

unsigned axis_of(Task::Reader task, AxisRange::Reader range) {
  unsigned position = 0;
  while (task.getAxes()[position].getName() != range.getAxis()) ++position;
  return position;
}

std::string describe(AxisRange::Reader range) {
  return fmt::format(
      "{} from {} to {}{}", range.getAxis(), range.getMin(), range.getMax(),
      range.getMultipleOf() > 1 ? fmt::format(", a multiple of {}", range.getMultipleOf()) : "");
}

std::optional<unsigned> axis_followed_by(Task::Reader task, unsigned input) {
  for (unsigned axis = 0; axis < task.getAxes().size(); ++axis) {
    bool follows = true;
    for (const Workload::Reader workload : task.getWorkloads()) {
      const Input::Reader source = workload.getInputs()[input];
      follows &= source.isScalar() && source.getScalar().isInteger() &&
                 source.getScalar().getInteger() == workload.getAxes()[axis];
    }
    if (follows) return axis;
  }
  return std::nullopt;
}

std::string ranges_clause(Task::Reader task) {
  std::vector<std::string> ranges;
  for (const AxisRange::Reader range : task.getRanges()) ranges.push_back(describe(range));
  return ranges.empty() ? "" : "; its ranges are " + join(ranges, ", and ");
}

std::set<std::int64_t> sizes_in(Workload::Reader workload) {
  std::set<std::int64_t> sizes;
  const auto add = [&](capnp::List<std::int64_t>::Reader list) {
    for (const std::int64_t each : list) sizes.insert(each);
  };
  add(workload.getAxes());
  for (const Input::Reader input : workload.getInputs()) add(input.getDims());
  for (const auto output : workload.getOutputs()) add(output.getDims());
  return sizes;
}

std::optional<Record<Workload>> workload_at(Task::Reader task, Workload::Reader base,
                                            const std::vector<std::int64_t>& values) {
  try {
    return Record<Workload>{base}.with([&](Workload::Builder workload) {
      reshape(task, workload, axes_at(task, base, values));
      workload.setId(describe(task, workload.asReader()));
      widen_to_all(workload.getTolerance(), task);
      workload.setWeight(1);
      workload.setFlops(0);
    });
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace cultivar
