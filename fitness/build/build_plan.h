#pragma once

#include <map>
#include <string>
#include <vector>

#include "fitness/build/toolchain.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// What every build leaves in its folder.
constexpr const char* kBuildOutput = "built";

/// The files to put in an empty folder, and for a native kernel the command to run there.
struct BuildPlan {
  std::map<std::string, std::string> files;
  std::vector<std::string> arguments;
};

/// Each throws InputError for a file whose name leads out of the folder.
BuildPlan native_build_plan(Task::Reader task, Kernel::Reader kernel, Target target,
                            const Toolchain& toolchain, const std::vector<std::string>& more_flags);
BuildPlan python_build_plan(Task::Reader task, Kernel::Reader kernel, Device::Reader device,
                            const Toolchain& toolchain, const std::vector<fs::path>& include);
/// Its arguments are those of the script that compiles NKI.
BuildPlan nki_build_plan(Task::Reader task, Kernel::Reader kernel, Device::Reader device);

}  // namespace cultivar
