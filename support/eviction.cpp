#include "support/eviction.h"

#include <algorithm>
#include <vector>

namespace cultivar {
namespace {

constexpr std::chrono::minutes kInUse{5};
/// For a workshop that `TempDir::sweep` cannot judge: another host's, or one from before a restart.
constexpr std::chrono::hours kAbandoned{24};

struct Kept {
  fs::file_time_type::duration unused;
  std::uint64_t bytes;
  fs::path path;
};

std::uint64_t bytes_within(const fs::path& folder) {
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator each{folder, error}, end; !error && each != end;
       each.increment(error)) {
    std::error_code no_size;
    const std::uint64_t bytes = each->is_symlink(no_size) ? 0 : each->file_size(no_size);
    if (!no_size) total += bytes;
  }
  return total;
}

}  // namespace

bool mark_used(const fs::path& file) {
  std::error_code error;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  // A cache may be read-only, or another user's.
  return !error || fs::exists(file, error);
}

void evict_beyond(const fs::path& folder, std::uint64_t most_bytes) {
  TempDir::sweep(folder);
  // Another process may be removing the same files.
  std::error_code gone;
  std::vector<Kept> files;
  for (const auto& entry : fs::directory_iterator{folder, gone}) {
    const auto unused = fs::file_time_type::clock::now() - entry.last_write_time(gone);
    if (gone) continue;
    if (entry.is_regular_file(gone)) {
      const std::uint64_t bytes = entry.file_size(gone);
      if (!gone) files.push_back({unused, bytes, entry.path()});
    } else if (!entry.path().filename().string().starts_with("cultivar-")) {
      files.push_back({unused, bytes_within(entry.path()), entry.path()});
    } else if (unused > kAbandoned) {
      fs::remove_all(entry.path(), gone);
    }
  }
  std::ranges::sort(files, {}, &Kept::unused);
  std::uint64_t total = 0;
  for (const Kept& file : files) {
    total += file.bytes;
    if (total > most_bytes && file.unused > kInUse) fs::remove_all(file.path, gone);
  }
}

}  // namespace cultivar
