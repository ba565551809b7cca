#include "fitness/build/cache.h"

#include "support/eviction.h"
#include "support/private_folder.h"

namespace cultivar {
namespace {

constexpr const char* kSuffix = ".built";
/// The cache is trimmed each time that it has taken in this part of its size.
constexpr std::uint64_t kTrimsPerFilling = 32;

}  // namespace

BuildCache::BuildCache(const fs::path& folder, std::uint64_t most_bytes)
    : folder_{fs::absolute(folder / "builds").lexically_normal()}, most_bytes_{most_bytes} {
  make_private_parts(folder, {"builds", "bytecode", "descriptions"});
  make_private_folder(folder_);
  evict_beyond(folder_, most_bytes_);
}

std::optional<fs::path> BuildCache::find(const std::string& key) const {
  fs::path library = folder_ / (key + kSuffix);
  return mark_used(library) ? std::optional{std::move(library)} : std::nullopt;
}

fs::path BuildCache::folder_for(const std::string& key) const {
  evict_beyond(folder_, most_bytes_);
  fs::path folder = folder_ / key;
  make_folder(folder);
  mark_used(folder);
  return folder;
}

fs::path BuildCache::publish(const std::string& key, std::string_view built) {
  fs::path kept = folder_ / (key + kSuffix);
  write_file(kept, built);
  bytes_since_trim_ += built.size();
  if (bytes_since_trim_ > most_bytes_ / kTrimsPerFilling) {
    bytes_since_trim_ = 0;
    evict_beyond(folder_, most_bytes_);
  }
  return kept;
}

}  // namespace cultivar
