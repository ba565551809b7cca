#include "fitness/judge/layout.h"

#include <fmt/ranges.h>

#include "protocol/fields.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kGuardBytes = 4096;

void describe_tensor(Call::Tensor::Builder tensor, const Slot& slot, std::uint64_t base) {
  tensor.setOffset(base + slot.offset);
  tensor.setBytes(slot.bytes);
  tensor.setDtype(slot.dtype);
  fill(tensor.initDims(slot.dims.size()), slot.dims);
  fill(tensor.initStrides(slot.strides.size()), slot.strides);
}

}  // namespace

Layout::Layout(Task::Reader task, unsigned workload)
    : task_{task}, index_{workload}, bytes_{kGuardBytes} {
  // A repository's tensors are aligned no better than its callers promise.
  bytes_ += task.getRepository().getAlignment() % kAlignment;
  const Tolerance::Reader tolerance = this->workload().getTolerance();
  if (tolerance.getAllowNegativeInf()) non_finite_ = NonFinite::negative_infinity;
  if (tolerance.getAllowNonFinite()) non_finite_ = NonFinite::all;
  for (unsigned i = 0; i < task.getInputs().size(); ++i) {
    const Input::Reader input = this->workload().getInputs()[i];
    inputs_.push_back(place(task.getInputs()[i], input.getDims(), span_of(input)));
    inputs_.back().strides = to_vector(input.getStrides());
  }
  boundary_ = bytes_;
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    const auto dims = this->workload().getOutputs()[i].getDims();
    outputs_.push_back(place(task.getOutputs()[i], dims, element_count(dims)));
  }
}

Slot Layout::place(Argument::Reader argument, capnp::List<std::int64_t>::Reader dims,
                   std::uint64_t elements) {
  Dtype dtype = argument.getDtype();
  if (argument.getByValue()) dtype = is_floating(dtype) ? Dtype::FLOAT64 : Dtype::INT64;
  const std::uint64_t bytes = elements * size_of(dtype);
  const std::uint64_t padding = (kAlignment - (bytes % kAlignment)) % kAlignment;
  const Slot slot{.name = str(argument.getName()),
                  .dtype = dtype,
                  .dims = to_vector(dims),
                  .values = elements * values_per_element(dtype),
                  .offset = bytes_,
                  .bytes = bytes,
                  .guard_bytes = padding + kGuardBytes,
                  .constant = argument.getConstant(),
                  .overwrites = overwritten_by(task_, argument)};
  bytes_ = slot.end() + slot.guard_bytes;
  return slot;
}

std::string Layout::label() const { return describe(task_, workload()); }

void Layout::describe_call(Call::Builder call, std::uint64_t base,
                           const std::vector<Record<Scalar>>& scalars) const {
  call.setWorkload(index_);
  call.setBegin(base);
  call.setEnd(base + bytes_);
  auto arguments = call.initArguments(inputs_.size() + outputs_.size());
  unsigned i = 0;
  for (; i < inputs_.size(); ++i) {
    if (task_.getInputs()[i].getByValue() && !scalars.empty()) {
      arguments[i].setScalar(*scalars[i]);
    } else {
      describe_tensor(arguments[i].initTensor(), inputs_[i], base);
    }
  }
  call.initOutputs(outputs_.size());
  for (const Slot& output : outputs_) {
    call.getOutputs().set(i - inputs_.size(), output.name);
    describe_tensor(arguments[i++].initTensor(), output, base);
    if (output.overwrites)
      arguments[*output.overwrites].getTensor().setOffset(base + output.offset);
  }
  const std::vector<NamedValue> axes = variable_axes(task_, workload());
  auto values = call.initAxes(axes.size());
  for (unsigned axis = 0; axis < axes.size(); ++axis) values.set(axis, axes[axis].value);
}

std::string position_in(const Slot& slot, std::uint64_t value) {
  std::uint64_t rest = value / values_per_element(slot.dtype);
  if (!slot.strides.empty()) return fmt::format("{} + {}", slot.name, rest);
  std::vector<std::uint64_t> indices(slot.dims.size());
  for (std::size_t axis = indices.size(); axis-- > 0; rest /= slot.dims[axis]) {
    indices[axis] = rest % slot.dims[axis];
  }
  const char* part = value % 2 == 0 ? ".real" : ".imag";
  return fmt::format("{}[{}]{}", slot.name, fmt::join(indices, ", "),
                     is_complex(slot.dtype) ? part : "");
}

}  // namespace cultivar
