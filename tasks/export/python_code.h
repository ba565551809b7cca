#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tasks/export/artefact.h"

/// Code that goes along inside one Python file.
namespace cultivar {

/// The text of these modules of `cultivar_export`, after that of the ones that they import.
std::string python_modules(const std::vector<std::string>& names);

/// Throws InputError unless PyTorch can call the winner through a wrapper.
void check_callable(const Winner& winner);

enum class Architecture { at_hand, tested };

struct CarriedCode {
  std::string files;  ///< A statement for the top level.
  /// An expression, which needs kPythonWriteFiles. With `importing` it gives a new copy of Python
  /// code. With `building` it gives the path of a native library, which has `cultivar_run`,
  /// `cultivar_prepare` and `cultivar_prepares`. The first two return an error, or null.
  std::string load;
};

/// The winner's kernel, whose files are kept in `variable`.
CarriedCode carried(const Winner& winner, std::string_view variable,
                    Architecture architecture = Architecture::at_hand);

/// The types of a native kernel's parameters, as a list.
std::string ctypes_of(Task::Reader task, Target target);

}  // namespace cultivar
