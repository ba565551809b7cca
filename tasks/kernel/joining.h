#pragma once

#include <string>
#include <vector>

#include "protocol/task.capnp.h"
#include "tasks/kernel/python_text.h"

/// Putting several kernels in one file.
namespace cultivar {

/// Whether two kernels differ in nothing but the file that defines `run`, and configure the
/// libraries that they include alike.
bool can_share_a_file(Kernel::Reader first, Kernel::Reader second);

/// The files that a native kernel's own may include.
TextFiles headers_of(Task::Reader task, Kernel::Reader kernel);

struct Branch {
  std::string condition;  ///< Empty for the last.
  std::string space;      ///< The namespace of a kernel. Empty to do nothing.
};

/// A native entry point, `run` or `prepare`, that hands each call to the first branch that holds.
std::string dispatching_function(Task::Reader task, Target target, const std::string& function,
                                 const std::vector<Branch>& branches);

}  // namespace cultivar
