#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/settings.capnp.h"
#include "protocol/task.capnp.h"
#include "sandbox/sandbox.h"
#include "tasks/input_chunks.h"

namespace cultivar {

struct StartingKernel {
  std::string name;  ///< Its file's name.
  Record<Kernel> kernel;
  std::vector<Record<File>> originals;  ///< Its files as they are on disk, under that name.
};

struct LoadedTask {
  Record<Task> task;
  std::vector<StartingKernel> starts;  ///< By name.
  std::vector<std::string> warnings;
  Record<Originals> originals;  ///< With no starts.
  InputChunks pieces;
};

/// The tasks that one path holds, and why any others there could not be read.
struct Suite {
  std::vector<LoadedTask> tasks;
  std::vector<std::string> refusals;
  std::vector<fs::path> unreached;  ///< By the reading's deadline.
};

/// How to run the Python of a problem that states its shapes in no other way.
struct Reading {
  Record<WorkerSettings> settings;
  std::function<Sandbox()> sandbox = Sandbox::open;
  std::optional<Instant> deadline;
};

}  // namespace cultivar
