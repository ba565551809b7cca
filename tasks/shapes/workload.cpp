#include "tasks/shapes/workload.h"

#include "protocol/names.h"
#include "protocol/record.h"
#include "support/text.h"

namespace cultivar {

std::uint64_t size_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::FLOAT64:
    case Dtype::INT64:
      return 8;
    case Dtype::FLOAT32:
    case Dtype::INT32:
      return 4;
    case Dtype::FLOAT16:
    case Dtype::BFLOAT16:
    case Dtype::INT16:
      return 2;
    case Dtype::FLOAT8_E4M3FN:
    case Dtype::FLOAT8_E5M2:
    case Dtype::FLOAT4_E2M1:
    case Dtype::INT8:
    case Dtype::UINT8:
    case Dtype::BOOL:
      return 1;
  }
  throw Malformed{"the dtype {} is from a later version; upgrade Cultivar", name_of(dtype)};
}

bool is_floating(Dtype dtype) {
  return dtype != Dtype::INT64 && dtype != Dtype::INT32 && dtype != Dtype::INT16 &&
         dtype != Dtype::INT8 && dtype != Dtype::UINT8 && dtype != Dtype::BOOL;
}

std::uint64_t element_count(capnp::List<std::int64_t>::Reader dims) {
  std::uint64_t count = 1;
  for (const std::int64_t dim : dims) count *= static_cast<std::uint64_t>(dim);
  return count;
}

std::uint64_t span_of(Input::Reader input) {
  const std::uint64_t count = element_count(input.getDims());
  if (count == 0 || input.getStrides().size() == 0) return count;
  std::uint64_t span = 1;
  for (unsigned axis = 0; axis < input.getDims().size(); ++axis) {
    span += (input.getDims()[axis] - 1) * input.getStrides()[axis];
  }
  return span;
}

Argument::Reader argument_at(Task::Reader task, unsigned position) {
  const unsigned inputs = task.getInputs().size();
  return position < inputs ? task.getInputs()[position] : task.getOutputs()[position - inputs];
}

bool has_constants(Task::Reader task) {
  bool any = false;
  for (const Argument::Reader input : task.getInputs()) any |= input.getConstant();
  return any;
}

std::set<std::string> pieces_of(Task::Reader task) {
  std::set<std::string> hashes;
  for (const Workload::Reader workload : task.getWorkloads()) {
    for (const Input::Reader input : workload.getInputs()) {
      if (!input.isStored()) continue;
      for (const auto hash : input.getStored()) hashes.insert(str(hash));
    }
  }
  return hashes;
}

std::optional<unsigned> overwritten_by(Task::Reader task, Argument::Reader output) {
  for (unsigned i = 0; output.hasOverwrites() && i < task.getInputs().size(); ++i) {
    if (task.getInputs()[i].getName() == output.getOverwrites()) return i;
  }
  return std::nullopt;
}

std::uint64_t bytes_of(Task::Reader task, Workload::Reader workload) {
  std::uint64_t bytes = 0;
  for (unsigned i = 0; i < task.getInputs().size(); ++i) {
    const Argument::Reader input = task.getInputs()[i];
    if (input.getByValue()) continue;
    bytes += size_of(input.getDtype()) * element_count(workload.getInputs()[i].getDims());
  }
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    const Argument::Reader output = task.getOutputs()[i];
    bytes += size_of(output.getDtype()) * element_count(workload.getOutputs()[i].getDims());
  }
  return bytes;
}

std::vector<NamedValue> variable_axes(Task::Reader task, Workload::Reader workload) {
  std::vector<NamedValue> values;
  for (unsigned i = 0; i < task.getAxes().size(); ++i) {
    const Axis::Reader axis = task.getAxes()[i];
    if (axis.isVariable()) values.push_back({str(axis.getName()), workload.getAxes()[i]});
  }
  return values;
}

std::string describe(Task::Reader task, Workload::Reader workload) {
  std::vector<std::string> pieces;
  for (const auto& [name, value] : variable_axes(task, workload)) {
    pieces.push_back(fmt::format("{}={}", name, value));
  }
  return pieces.empty() ? str(workload.getId()) : join(pieces, ", ");
}

}  // namespace cultivar
