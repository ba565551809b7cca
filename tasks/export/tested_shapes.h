#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tasks/export/artefact.h"
#include "tasks/sol/expression.h"

namespace cultivar {

/// The shapes that a task's kernels are tested at, as code over `a`, an array of all the axes.
class TestedShapes {
 public:
  /// The language is Python, or else C and C++.
  TestedShapes(const Winner& winner, Language language);

  /// Whether a call has to show this axis. The others are constant, derived or of no account.
  [[nodiscard]] bool is_given(unsigned axis) const;
  /// The code for each `expr` axis, in order.
  [[nodiscard]] std::map<unsigned, std::string> derived() const;
  [[nodiscard]] std::string formula(std::string_view expression) const;
  /// Of an input, or past those, an output. A size that is not whole is no size of the task's.
  [[nodiscard]] std::vector<std::string> dims(unsigned argument) const;
  /// Of the same argument, if it is a tensor.
  [[nodiscard]] std::string bytes(unsigned argument) const;
  /// For each integer scalar that was only tested equal to an axis, that axis.
  [[nodiscard]] const std::map<unsigned, unsigned>& follows() const { return follows_; }
  /// For each other integer scalar that the audit does not always vary, the workloads' values.
  [[nodiscard]] std::map<unsigned, std::set<std::int64_t>> listed_scalars() const;
  /// True at a workload, and where its axes differ from one only within their ranges, up to
  /// the size of the largest call that was tested.
  [[nodiscard]] std::string condition() const;

 private:
  [[nodiscard]] std::string at_a_workload(const std::vector<unsigned>& axes) const;

  Task::Reader task_;
  std::uint64_t most_bytes_;
  bool in_python_;
  AxisCodes codes_;
  std::map<unsigned, unsigned> follows_;
};

}  // namespace cultivar
