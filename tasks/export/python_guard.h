#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tasks/export/python_code.h"

/// Python that holds a kernel to what it was tested on. `cultivar_export` has the mechanism.
namespace cultivar {

/// Defines `_tested`. Throws InputError where no call could show an axis.
std::string python_tested(const Winner& winner);

/// Defines `variable` as the `Code` of the winner's kernel. It needs `_tested`.
std::string python_code(const Winner& winner, const CarriedCode& code, std::string_view variable);

/// One file, whose `load` gives a `PythonCode`, or None if there is no source.
CarriedCode other_code(const Winner& winner, const std::optional<std::string>& source);

/// The winner's main file, with its `run` and `prepare` guarded. Untested calls go to `other`,
/// which is a kernel or the task's reference, and raise if that is not in Python.
std::string guarded_functions(const Winner& winner, Kernel::Reader other, bool is_reference);

/// `own` defines a KernelBench `ModelNew`. Untested calls go to the class `other_name` in `other`.
std::string guarded_model(const Winner& winner, std::string_view own,
                          const std::optional<std::string>& other, std::string_view other_name);

/// Both define GPU MODE's `custom_kernel`.
std::string guarded_submission(const Winner& winner, std::string_view own,
                               const std::string& other);

/// A guarded kernel as the judge calls it, which gives prepared constants a new address each time.
Record<Kernel> with_moving_constants(Task::Reader task, Kernel::Reader kernel);

}  // namespace cultivar
