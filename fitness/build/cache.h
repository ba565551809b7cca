#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "support/files.h"

namespace cultivar {

/// Built kernels by key, in a folder that any number of threads and workers may share.
/// Past its size, the least recently used go.
class BuildCache {
 public:
  BuildCache(const fs::path& folder, std::uint64_t most_bytes);

  [[nodiscard]] std::optional<fs::path> find(const std::string& key) const;

  /// A folder in which some program keeps a cache of its own. It goes as a whole.
  [[nodiscard]] fs::path folder_for(const std::string& key) const;

  /// A place to build, on the same file system.
  [[nodiscard]] TempDir workshop() const { return TempDir{folder_}; }

  /// Writes aside and publishes with one rename.
  fs::path publish(const std::string& key, std::string_view built);

 private:
  fs::path folder_;
  std::uint64_t most_bytes_;
  std::atomic<std::uint64_t> bytes_since_trim_{0};
};

}  // namespace cultivar
