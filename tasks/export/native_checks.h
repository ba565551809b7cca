#pragma once

#include <string>
#include <vector>

#include "tasks/export/tested_shapes.h"

namespace cultivar {

/// Statements, in C that is also C++, that return why a call's arguments are not among those
/// tested. They need no header.
class NativeChecks {
 public:
  /// `names` are those of the arguments of `run`. It keeps the reference.
  NativeChecks(const Winner& winner, const std::vector<std::string>& names);

  /// These come first, since they declare the array of axes that the others use.
  [[nodiscard]] std::string of_axes() const;
  [[nodiscard]] std::string of_scalars() const;
  /// The judge gives each output memory of its own, unless the task has it written in place.
  [[nodiscard]] std::string of_places() const;

 private:
  Task::Reader task_;
  TestedShapes shapes_;
  const std::vector<std::string>& names_;
};

}  // namespace cultivar
