#include "support/libraries.h"

#include <algorithm>

#include "support/installation.h"
#include "support/text.h"

namespace cultivar {

std::vector<fs::path> runner_folders() {
  std::vector<fs::path> folders{helper_path("host.py").parent_path(), installation_root() / "lib"};
  for (const fs::path folder : split(CULTIVAR_LIBRARY_FOLDERS, ':')) {
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  return folders;
}

}  // namespace cultivar
