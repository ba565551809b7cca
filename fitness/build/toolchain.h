#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/evaluate.capnp.h"
#include "protocol/settings.capnp.h"
#include "support/files.h"

namespace cultivar {

/// How one target turns sources into a shared library.
struct Toolchain {
  std::vector<fs::path> programs;  ///< The compiler, then any that it calls.
  fs::path launcher;               ///< If set, one of ours that is handed each build's command.
  std::vector<std::string> flags;
  /// These save time by leaving out parts of the standard library that a kernel did not ask for.
  /// One that turns out to miss them is built again without.
  std::vector<std::string> lean_flags;
  std::vector<std::string> link_flags;  ///< After the sources.
  /// By a library's name, what stands in for its -l where that would not do.
  std::map<std::string, std::vector<std::string>> library_arguments;

  /// For the shim: how `run` is handed the stream, and an expression for the text of a launch
  /// error or null.
  std::string stream_type;
  std::string launch_error = "nullptr";
};

/// Each throws PermanentlyUnavailable, with the remedy, if a compiler is missing.
Toolchain cpu_toolchain(Device::Reader device, WorkerSettings::Reader settings);
Toolchain cuda_toolchain(Device::Reader device, WorkerSettings::Reader settings);

}  // namespace cultivar
