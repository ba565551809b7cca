#pragma once

#include <cstdint>

#include "support/files.h"

/// Keeping a cache within its size: a folder of files that several processes may share.
namespace cultivar {

/// False if there is no such file.
bool mark_used(const fs::path& file);

/// Removes the least recently used files and folders past `most_bytes`, but none from the last few
/// minutes, which a job may be about to read. It also removes the workshops of processes that were
/// killed.
void evict_beyond(const fs::path& folder, std::uint64_t most_bytes);

}  // namespace cultivar
