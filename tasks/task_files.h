#pragma once

#include <string>

#include "support/files.h"

namespace cultivar {

/// Whether this is a plain file or a link to one. Never throws.
bool is_file(const fs::path& path);

/// The text of a plain file of at most 4 MiB, as read_text gives it. Throws InputError.
std::string read_task_file(const fs::path& path);

}  // namespace cultivar
