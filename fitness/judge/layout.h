#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fitness/tally.h"
#include "protocol/judge.capnp.h"
#include "protocol/record.h"
#include "tasks/shapes/workload.h"

namespace cultivar {

constexpr std::uint64_t kAlignment = 256;

constexpr Format format_of(Dtype dtype) { return static_cast<Format>(real_part_of(dtype)); }
static_assert(format_of(Dtype::FLOAT8_E8M0FNU) == Format::FLOAT8_E8M0FNU);

inline std::uint64_t values_per_element(Dtype dtype) {
  return is_complex(dtype) ? 2 : values_per_element(format_of(dtype));
}

/// Where one argument lies, counted from the start of its workload's region.
struct Slot {
  std::string name;
  Dtype dtype;
  std::vector<std::int64_t> dims;
  std::vector<std::int64_t> strides;  ///< Empty for row-major.
  std::uint64_t values;               ///< From its first to its last, with any gaps.
  std::uint64_t offset;
  std::uint64_t bytes;
  std::uint64_t guard_bytes;  ///< The guard zone runs from its last byte to the next slot.
  bool constant;
  std::optional<unsigned> overwrites;  ///< The input that an output starts as.

  [[nodiscard]] Format format() const { return format_of(dtype); }
  [[nodiscard]] std::uint64_t end() const { return offset + bytes; }
};

/// "y[3, 17]", for the value that lies at this index. In a strided tensor, "x + 40".
std::string position_in(const Slot& slot, std::uint64_t value);

/// One workload in memory: a guard zone, the inputs, then the outputs.
/// A scalar has a slot of eight bytes, where a task's own generator can leave it.
class Layout {
 public:
  Layout(Task::Reader task, unsigned workload);

  [[nodiscard]] Task::Reader task() const { return task_; }
  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] Workload::Reader workload() const { return task_.getWorkloads()[index_]; }
  [[nodiscard]] const std::vector<Slot>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Slot>& outputs() const { return outputs_; }

  /// The workload's absolute tolerance, unless it has been widened.
  [[nodiscard]] double atol() const { return atol_; }
  void widen_atol(double factor) { atol_ *= factor; }

  /// As the tolerance has it, unless the survey has allowed more.
  [[nodiscard]] NonFinite non_finite() const { return non_finite_; }
  void allow(NonFinite values) { non_finite_ = values; }

  /// "rows=96, cols=8"
  [[nodiscard]] std::string label() const;

  /// Where the outputs begin. A kernel may write nothing before it.
  [[nodiscard]] std::uint64_t boundary() const { return boundary_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// The arguments, for a region at `base` in an arena. `scalars` has an entry for each input, of
  /// which those passed by value are read. If it is empty, they too are given by place.
  void describe_call(Call::Builder call, std::uint64_t base,
                     const std::vector<Record<Scalar>>& scalars) const;

 private:
  Slot place(Argument::Reader argument, capnp::List<std::int64_t>::Reader dims,
             std::uint64_t elements);

  Task::Reader task_;
  unsigned index_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  std::uint64_t boundary_ = 0;
  std::uint64_t bytes_;
  double atol_ = workload().getTolerance().getMaxAtol();
  NonFinite non_finite_ = NonFinite::none;
};

}  // namespace cultivar
