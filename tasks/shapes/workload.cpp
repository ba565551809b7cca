#include "tasks/shapes/workload.h"

#include <algorithm>
#include <array>

#include "protocol/names.h"
#include "protocol/record.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::array kDtypes{
    DtypeFacts{Dtype::FLOAT64, 8, "double", "double", "double", "F64"},
    DtypeFacts{Dtype::FLOAT32, 4, "float", "float", "float", "F32"},
    DtypeFacts{Dtype::FLOAT16, 2, "_Float16", "__half", "float", "F16"},
    DtypeFacts{Dtype::BFLOAT16, 2, "uint16_t", "__nv_bfloat16", "float", "BF16"},
    DtypeFacts{Dtype::FLOAT8_E4M3FN, 1, "uint8_t", "__nv_fp8_e4m3", "float", "F8_E4M3"},
    DtypeFacts{Dtype::FLOAT8_E5M2, 1, "uint8_t", "__nv_fp8_e5m2", "float", "F8_E5M2"},
    DtypeFacts{Dtype::FLOAT4_E2M1, 1, "uint8_t", "uint8_t", "float", "F4"},
    DtypeFacts{Dtype::INT64, 8, "int64_t", "int64_t", "int64_t", "I64"},
    DtypeFacts{Dtype::INT32, 4, "int32_t", "int32_t", "int32_t", "I32"},
    DtypeFacts{Dtype::INT16, 2, "int16_t", "int16_t", "int16_t", "I16"},
    DtypeFacts{Dtype::INT8, 1, "int8_t", "int8_t", "int8_t", "I8"},
    DtypeFacts{Dtype::UINT8, 1, "uint8_t", "uint8_t", "uint8_t", "U8"},
    DtypeFacts{Dtype::BOOL, 1, "bool", "bool", "bool", "BOOL"},
    DtypeFacts{Dtype::UINT16, 2, "uint16_t", "uint16_t", "uint16_t", "U16"},
    DtypeFacts{Dtype::UINT32, 4, "uint32_t", "uint32_t", "uint32_t", "U32"},
    DtypeFacts{Dtype::UINT64, 8, "uint64_t", "uint64_t", "uint64_t", "U64"},
    DtypeFacts{Dtype::FLOAT8_E4M3FNUZ, 1, "uint8_t", "uint8_t", "float", "F8_E4M3FNUZ"},
    DtypeFacts{Dtype::FLOAT8_E5M2FNUZ, 1, "uint8_t", "uint8_t", "float", "F8_E5M2FNUZ"},
    DtypeFacts{Dtype::FLOAT8_E8M0FNU, 1, "uint8_t", "uint8_t", "float", "F8_E8M0"},
    DtypeFacts{Dtype::COMPLEX64, 8, "std::complex<float>", "cuFloatComplex", "", "C64"},
    DtypeFacts{Dtype::COMPLEX128, 16, "std::complex<double>", "cuDoubleComplex", "", "C128"},
};

}  // namespace

const DtypeFacts& facts_of(Dtype dtype) {
  const auto* facts = std::ranges::find(kDtypes, dtype, &DtypeFacts::dtype);
  if (facts == kDtypes.end())
    throw Malformed{"the dtype {} is from a later version; upgrade Cultivar", name_of(dtype)};
  return *facts;
}

bool is_floating(Dtype dtype) {
  return dtype != Dtype::INT64 && dtype != Dtype::INT32 && dtype != Dtype::INT16 &&
         dtype != Dtype::INT8 && dtype != Dtype::BOOL && !is_unsigned(dtype);
}

bool is_unsigned(Dtype dtype) {
  return dtype == Dtype::UINT8 || dtype == Dtype::UINT16 || dtype == Dtype::UINT32 ||
         dtype == Dtype::UINT64;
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

AxisValues axis_values(Task::Reader task, Workload::Reader workload) {
  AxisValues values;
  for (unsigned i = 0; const Axis::Reader axis : task.getAxes())
    values[str(axis.getName())] = workload.getAxes()[i++];
  return values;
}

std::optional<Argument::Reader> recording_sized_by(Task::Reader task,
                                                   const std::set<std::string>& axes) {
  for (const Workload::Reader workload : task.getWorkloads()) {
    for (unsigned i = 0; const Argument::Reader input : task.getInputs()) {
      if (!workload.getInputs()[i++].isStored()) continue;
      if (std::ranges::any_of(to_strings(input.getShape()),
                              [&](const std::string& size) { return axes.contains(size); }))
        return input;
    }
  }
  return std::nullopt;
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
