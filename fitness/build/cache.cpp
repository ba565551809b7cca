#include "fitness/build/cache.h"

#include <algorithm>
#include <vector>

namespace cultivar {
namespace {

constexpr const char* kSuffix = ".built";
constexpr std::uint64_t kPublishedBetweenTrims = 256;

/// A workshop this old was left by a worker that was killed.
constexpr std::chrono::hours kAbandoned{24};

}  // namespace

BuildCache::BuildCache(const fs::path& folder, std::uint64_t most_bytes)
    : folder_{fs::absolute(folder / "builds").lexically_normal()}, most_bytes_{most_bytes} {
  make_folder(folder_);
  trim();
}

std::optional<fs::path> BuildCache::find(const std::string& key) const {
  fs::path library = folder_ / (key + kSuffix);
  std::error_code missing;
  fs::last_write_time(library, fs::file_time_type::clock::now(), missing);
  return missing ? std::nullopt : std::optional{std::move(library)};
}

fs::path BuildCache::publish(const std::string& key, std::string_view built) {
  if (++published_ % kPublishedBetweenTrims == 0) trim();
  fs::path kept = folder_ / (key + kSuffix);
  write_file(kept, built);
  return kept;
}

void BuildCache::trim() const {
  struct Library {
    fs::file_time_type used;
    std::uint64_t bytes;
    fs::path path;
  };
  // Another worker may be removing the same files.
  std::error_code gone;
  std::vector<Library> libraries;
  for (const auto& entry : fs::directory_iterator{folder_}) {
    const auto used = entry.last_write_time(gone);
    if (gone) continue;
    if (entry.path().extension() == kSuffix) {
      const std::uint64_t bytes = entry.file_size(gone);
      if (!gone) libraries.push_back({used, bytes, entry.path()});
    } else if (entry.path().filename().string().starts_with("cultivar-") &&
               fs::file_time_type::clock::now() - used > kAbandoned) {
      fs::remove_all(entry.path(), gone);
    }
  }
  std::ranges::sort(libraries, std::ranges::greater{}, &Library::used);
  std::uint64_t total = 0;
  for (const Library& library : libraries) {
    total += library.bytes;
    if (total > most_bytes_) fs::remove(library.path, gone);
  }
}

}  // namespace cultivar
