#pragma once

#include <vector>

#include "fitness/judge/runner.h"
#include "protocol/settings.capnp.h"

namespace cultivar {

/// A runner for shared libraries. `readable` are the folders that such libraries may need.
RunnerSetup native_runner(const Accelerator& accelerator, const Sandbox& sandbox,
                          WorkerSettings::Reader settings, std::vector<fs::path> readable);

/// The same runner inside the user's Python.
/// Throws PermanentlyUnavailable if there is no such interpreter, or it has no PyTorch.
RunnerSetup python_runner(RunnerSetup native, WorkerSettings::Reader settings);

}  // namespace cultivar
