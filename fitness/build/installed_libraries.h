#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/files.h"

namespace cultivar {

/// Those of `kCudaLibraries` that a host has.
struct InstalledLibraries {
  /// Looks in `include`, the toolkit of this nvcc, the system's folders, and then the packages that
  /// came with PyTorch, on `module_path`.
  static InstalledLibraries find(const fs::path& nvcc, const std::vector<fs::path>& include,
                                 const std::vector<std::string>& module_path);

  std::map<std::string, std::string> versions;  ///< By name.
  /// By what follows -l: all that it takes to include that library, link it and load it.
  std::map<std::string, std::vector<std::string>> arguments;
  std::vector<fs::path> readable;
};

}  // namespace cultivar
