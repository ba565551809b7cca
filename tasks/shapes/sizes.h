#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/task.capnp.h"

namespace cultivar {

/// Code that works out a task's axes and shapes from the tensors that a caller has given, which is
/// all that a benchmark or PyTorch passes. What no shape shows is looked up among the workloads.
/// Each function throws InputError where that cannot tell two workloads apart.
class Sizes {
 public:
  enum class Dialect {
    python,  ///< Over the list `inputs`.
    pybind,  ///< Over `arguments`, which has the outputs too.
  };

  Sizes(Task::Reader task, Dialect dialect) : task_{task}, dialect_{dialect} {}

  [[nodiscard]] std::string axis_at(unsigned position) const;
  [[nodiscard]] std::vector<std::string> variable_axes() const;
  /// Of an input, or past those, an output, over this code for the axes. `division` is the operator
  /// that halves one.
  [[nodiscard]] std::vector<std::string> dims(unsigned argument,
                                              const std::function<std::string(unsigned)>& axis_code,
                                              std::string_view division) const;

 private:
  using Column = std::vector<std::int64_t>;  ///< A value for each workload.

  [[nodiscard]] Column column_of(unsigned argument, unsigned dim) const;
  [[nodiscard]] Column column_of(unsigned axis) const;
  [[nodiscard]] std::string size_of(unsigned argument, unsigned dim) const;
  [[nodiscard]] std::string scalar_at(unsigned input) const;
  /// An axis that is constant, or is one of the sizes given.
  [[nodiscard]] std::optional<std::string> shown(unsigned position) const;
  /// An axis that a size given is a linear function of, as `width` is of `2 * width`.
  [[nodiscard]] std::optional<std::string> solved(unsigned position) const;
  /// The inputs' sizes and integers that differ between workloads, each with the code that reads
  /// it.
  [[nodiscard]] std::map<Column, std::string> varying_clues() const;
  [[nodiscard]] std::string looked_up(const Column& values, std::string_view name) const;

  Task::Reader task_;
  Dialect dialect_;
};

/// Defines `_outputs_for(inputs, buffers=None)`, which makes each output that has no buffer.
std::string python_outputs_for(Task::Reader task, Target target);

}  // namespace cultivar
