#pragma once

#include <string_view>

#include "support/files.h"

namespace cultivar::fuzz {

/// Writes a file for a parser that takes a path. Its folder, and the one above, are this process's.
inline fs::path scratch_file(const fs::path& name, std::string_view content) {
  static const TempDir root;
  fs::path file = root.path() / "task" / name;
  write_file(file, content);
  return file;
}

/// Whether a path in this JSON or YAML could lead out of those folders, if only by an escape.
inline bool may_name_other_files(std::string_view text) {
  return text.find_first_of("/\\") != std::string_view::npos;
}

}  // namespace cultivar::fuzz
