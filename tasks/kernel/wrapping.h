#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "tasks/kernel/python_text.h"

namespace cultivar {

/// Makes a kernel of ours from a Python solution that defines `entry`, by adding to its text.
struct Wrapping {
  std::string entry;
  std::string tail;  ///< Defines `run` over `entry`.
  TextFiles others;  ///< What it imports.

  /// The solution's text comes first, where models can edit it, unless its names would clash.
  [[nodiscard]] Record<Kernel> wrap(std::string_view solution) const;

  /// The solution, as it now is, if the kernel still has the form that `wrap` gave it.
  [[nodiscard]] std::optional<std::string> unwrap(Kernel::Reader kernel) const;
};

/// Whether this text has been wrapped already.
bool is_wrapped(std::string_view source);

/// The lines that set a tail apart.
extern const std::string_view kWrappingMark;

}  // namespace cultivar
