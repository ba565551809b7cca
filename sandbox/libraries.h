#pragma once

#include <vector>

#include "support/files.h"

namespace cultivar {

/// What a sandbox must show for the runner to load: our helpers, a bundle's libraries, and those
/// that it was built with, such as a conda environment's. Some may not exist on this host.
std::vector<fs::path> runner_folders();

}  // namespace cultivar
