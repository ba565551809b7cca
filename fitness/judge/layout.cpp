#include "fitness/judge/layout.h"

#include "protocol/fields.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kGuardBytes = 4096;

}  // namespace

Layout::Layout(Task::Reader task, unsigned workload)
    : task_{task}, index_{workload}, bytes_{kGuardBytes} {
  const Workload::Reader shapes = this->workload();
  for (unsigned i = 0; i < task.getInputs().size(); ++i) {
    inputs_.push_back(place(task.getInputs()[i], shapes.getInputs()[i].getDims()));
  }
  boundary_ = bytes_;
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    outputs_.push_back(place(task.getOutputs()[i], shapes.getOutputs()[i].getDims()));
  }
}

Slot Layout::place(Argument::Reader argument, capnp::List<std::int64_t>::Reader dims) {
  Dtype dtype = argument.getDtype();
  if (argument.getByValue()) dtype = is_floating(dtype) ? Dtype::FLOAT64 : Dtype::INT64;
  const std::uint64_t bytes = element_count(dims) * size_of(dtype);
  const std::uint64_t padding = (kAlignment - (bytes % kAlignment)) % kAlignment;
  const Slot slot{.name = str(argument.getName()),
                  .dtype = dtype,
                  .dims = to_vector(dims),
                  .values = element_count(dims) * values_per_element(format_of(dtype)),
                  .offset = bytes_,
                  .bytes = bytes,
                  .guard_bytes = padding + kGuardBytes};
  bytes_ = slot.end() + slot.guard_bytes;
  return slot;
}

void Layout::describe_call(Call::Builder call, std::uint64_t base,
                           const std::vector<Record<Scalar>>& scalars) const {
  call.setWorkload(index_);
  call.setBegin(base);
  call.setEnd(base + bytes_);
  const std::vector<NamedValue> axes = variable_axes(task_, workload());
  auto arguments = call.initArguments(inputs_.size() + outputs_.size() + axes.size());
  unsigned i = 0;
  for (; i < inputs_.size(); ++i) {
    if (task_.getInputs()[i].getByValue() && !scalars.empty()) {
      arguments[i].setScalar(*scalars[i]);
    } else {
      arguments[i].setOffset(base + inputs_[i].offset);
    }
  }
  for (const Slot& output : outputs_) arguments[i++].setOffset(base + output.offset);
  for (const NamedValue& axis : axes) arguments[i++].initScalar().setInteger(axis.value);
}

}  // namespace cultivar
