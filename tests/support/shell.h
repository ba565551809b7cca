#pragma once

#include <string>

#include "support/process.h"

namespace cultivar {

/// Runs a script in a folder that is also its home. It stops at the first command that fails.
inline Finished shell_in(const fs::path& folder, const std::string& script) {
  Command command{.arguments = {"/bin/sh", "-ec", script},
                  .environment = inherited({"PATH"}),
                  .folder = folder};
  command.environment.push_back("HOME=" + folder.string());
  return run_command(command, Seconds{300});
}

}  // namespace cultivar
