#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/fields.h"
#include "protocol/task.capnp.h"
#include "tasks/sol/expression.h"

namespace cultivar {

struct DtypeFacts {
  Dtype dtype;
  std::uint64_t bytes;
  std::string_view cpu;          ///< The C++ type of a tensor's element.
  std::string_view cuda;         ///< Likewise.
  std::string_view by_value;     ///< That of a scalar.
  std::string_view safetensors;  ///< Its name in such a file.
};

const DtypeFacts& facts_of(Dtype dtype);

/// Bytes in one stored element.
inline std::uint64_t size_of(Dtype dtype) { return facts_of(dtype).bytes; }

/// Complex numbers count.
bool is_floating(Dtype dtype);
bool is_unsigned(Dtype dtype);

/// That of each part of a complex number. Any other dtype is its own.
constexpr Dtype real_part_of(Dtype dtype) {
  if (dtype == Dtype::COMPLEX128) return Dtype::FLOAT64;
  return dtype == Dtype::COMPLEX64 ? Dtype::FLOAT32 : dtype;
}

constexpr bool is_complex(Dtype dtype) { return real_part_of(dtype) != dtype; }

/// The product of the dimensions. Loading a task has checked that it does not overflow.
std::uint64_t element_count(capnp::List<std::int64_t>::Reader dims);

/// The elements from an input's first to its last, which are more or fewer if it is strided.
std::uint64_t span_of(Input::Reader input);

/// Of a task's inputs, outputs or axes.
template <typename List>
std::vector<std::string> names_of(const List& list) {
  std::vector<std::string> names(list.size());
  for (unsigned i = 0; i < list.size(); ++i) names[i] = str(list[i].getName());
  return names;
}

/// An input, or past those, an output.
Argument::Reader argument_at(Task::Reader task, unsigned position);

bool has_constants(Task::Reader task);

/// The hashes of every piece of every stored input.
std::set<std::string> pieces_of(Task::Reader task);

/// The input whose memory this output takes, if it is written in place.
std::optional<unsigned> overwritten_by(Task::Reader task, Argument::Reader output);

/// The bytes of all input and output tensors: the least that a kernel can move.
std::uint64_t bytes_of(Task::Reader task, Workload::Reader workload);

AxisValues axis_values(Task::Reader task, Workload::Reader workload);

/// The first recorded input that has one of these axes in its shape.
std::optional<Argument::Reader> recording_sized_by(Task::Reader task,
                                                   const std::set<std::string>& axes);

struct NamedValue {
  std::string name;
  std::int64_t value;
};

/// The workload's value of each variable axis, in order.
std::vector<NamedValue> variable_axes(Task::Reader task, Workload::Reader workload);

/// "rows=96, cols=8", or the workload's id where no axis varies.
std::string describe(Task::Reader task, Workload::Reader workload);

}  // namespace cultivar
