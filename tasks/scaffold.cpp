#include "tasks/scaffold.h"

#include <map>
#include <string>

#include "protocol/names.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// The folder's own name, also when it is given as "." or with a final slash.
std::string name_of_folder(const fs::path& folder) {
  const fs::path inside = (fs::absolute(folder) / "").lexically_normal();
  return safe_file_name(inside.parent_path().filename().string());
}

}  // namespace

std::vector<fs::path> write_new_task(const fs::path& folder, Target target) {
  std::error_code ignored;
  if (folder.empty() || (fs::exists(folder, ignored) && !fs::is_directory(folder, ignored))) {
    throw InputError{"'{}' is not a folder; name a new or empty one", folder.string()};
  }
  std::map<fs::path, std::string> files;
  for (const fs::path& file : fs::directory_iterator{helper_path("templates") / name_of(target)}) {
    const fs::path path = folder / file.filename();
    if (fs::exists(fs::symlink_status(path, ignored)))
      throw InputError{"{} already exists; name a new or empty folder", path.string()};
    files[path] = replace_all(read_file(file), "@NAME@", name_of_folder(folder));
  }
  std::vector<fs::path> paths;
  for (const auto& [path, content] : files) write_file(paths.emplace_back(path), content);
  return paths;
}

}  // namespace cultivar
