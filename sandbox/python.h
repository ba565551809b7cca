#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace cultivar {

/// One of the user's interpreters, and what it takes to run it in a sandbox.
struct Python {
  /// Throws PermanentlyUnavailable if there is no such interpreter, or it has no PyTorch.
  static Python find(std::string_view name);

  fs::path program;
  std::string versions;                         ///< "Python 3.12.3, torch 2.11.0, triton 3.6.0"
  std::map<std::string, std::string> packages;  ///< The same by name, without Python's own.
  bool has_bytecode;                            ///< Of PyTorch. Some installers make none.
  std::vector<std::string> module_path;
  std::vector<fs::path> readable;  ///< Its own folders, and those of our helpers.

  /// A bare environment, in which its modules and `programs` are found.
  [[nodiscard]] std::vector<std::string> environment(
      const std::vector<fs::path>& programs = {}) const;
};

}  // namespace cultivar
