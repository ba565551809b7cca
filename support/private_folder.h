#pragma once

#include <string_view>
#include <vector>

#include "support/files.h"

/// Folders that other users of the host cannot enter. Both functions throw Unavailable.
namespace cultivar {

/// For a folder that is all Cultivar's. Creates it, or closes the one that is there.
void make_private_folder(const fs::path& folder);

/// For a folder that the user names, in which Cultivar keeps `parts`. Creates it, or closes those
/// parts that are there. It is closed itself unless it holds anything else, as `.` or a home may.
void make_private_parts(const fs::path& folder, const std::vector<std::string_view>& parts);

}  // namespace cultivar
