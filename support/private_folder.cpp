#include "support/private_folder.h"

#include <sys/stat.h>

#include <algorithm>

#include "support/error.h"

namespace cultivar {
namespace {

constexpr mode_t kOthers = S_IRWXG | S_IRWXO;

/// Each folder is private from its first moment, so nobody can have opened it meanwhile.
void create(const fs::path& folder) {
  fs::path reached;
  for (const fs::path& name : folder) mkdir((reached /= name).c_str(), S_IRWXU);
  make_folder(folder);  // It says why, if that failed.
}

void close_to_others(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || (status.st_mode & kOthers) == 0) return;
  if (chmod(path.c_str(), status.st_mode & ALLPERMS & ~kOthers) == 0) return;
  throw Unavailable{"cannot close {} to other users: {}; name a folder that you own", path.string(),
                    system_message()};
}

/// A volume that is mounted for us, or a place like /tmp, is not ours to close.
bool is_ours(const fs::path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & S_ISVTX) == 0;
}

}  // namespace

void make_private_folder(const fs::path& folder) {
  create(folder);
  close_to_others(folder);
}

void make_private_parts(const fs::path& folder, const std::vector<std::string_view>& parts) {
  create(folder);
  for (const std::string_view part : parts) close_to_others(folder / part);
  const auto is_part = [&](const fs::directory_entry& entry) {
    return std::ranges::count(parts, entry.path().filename().native()) > 0;
  };
  if (is_ours(folder) && std::ranges::all_of(fs::directory_iterator{folder}, is_part))
    close_to_others(folder);
}

}  // namespace cultivar
