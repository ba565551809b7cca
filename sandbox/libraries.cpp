#include "sandbox/libraries.h"

#include <algorithm>

#include "support/installation.h"
#include "support/text.h"

namespace cultivar {

std::vector<fs::path> runner_folders() {
  std::vector<fs::path> folders{helper_path("host.py").parent_path()};
  // Only a bundle's is ours. Under another prefix, such as ~/.local, it holds the user's own
  // things.
  if (fs::exists(folders[0] / "bwrap")) folders.push_back(installation_root() / "lib");
  for (const fs::path folder : split(CULTIVAR_LIBRARY_FOLDERS, ':')) {
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  return folders;
}

}  // namespace cultivar
