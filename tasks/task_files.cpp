#include "tasks/task_files.h"

#include <cstdint>

#include "support/error.h"

namespace cultivar {

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::string read_task_file(const fs::path& path) {
  constexpr std::uintmax_t kMaxMebibytes = 4;

  // Asking for the size first also turns away a pipe, whose opening would wait for ever.
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) {
    throw InputError{"cannot read {}: {}; check the path", path.string(), error.message()};
  }
  if (size > kMaxMebibytes << 20) {
    throw InputError{"{} is over the limit of {} MiB; check that it is the right file",
                     path.string(), kMaxMebibytes};
  }
  return read_text(path);
}

}  // namespace cultivar
