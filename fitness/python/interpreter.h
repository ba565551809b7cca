#pragma once

#include <string>
#include <vector>

#include "protocol/settings.capnp.h"
#include "protocol/task.capnp.h"
#include "sandbox/python.h"
#include "sandbox/sandbox.h"

namespace cultivar {

/// The user's Python, kept warm: PyTorch is imported once, and each command is a fork of that.
/// It stays warm while the thread that made it lasts. Any thread may use it.
class Interpreter {
 public:
  /// `role` is "serve" or "build". `base` has the environment and limits of every command.
  /// Throws PermanentlyUnavailable if there is no such interpreter, or it has no PyTorch.
  Interpreter(WorkerSettings::Reader settings, const char* role, Target target, Command base);

  /// Its one descriptor must become number 4.
  [[nodiscard]] Command warm_command() const;
  /// For a sanitizer or a profiler, which must see the process start.
  [[nodiscard]] const Command& cold_command() const { return cold_; }

  [[nodiscard]] const std::vector<fs::path>& readable() const { return python_.readable; }
  [[nodiscard]] const std::string& versions() const { return python_.versions; }

 private:
  /// Without bytecode, importing PyTorch takes nearly three times as long. Only the fork server and
  /// a compiler of our own write to the folder, and neither runs foreign code.
  void keep_bytecode_in(const fs::path& folder);

  TempDir scratch_;  ///< For the fork server. Each command has its own.
  Python python_;
  Command cold_;
  std::optional<Descriptor> compiling_;  ///< A lock, so that one compiler serves the host.
  std::optional<Process> compiler_;
  Descriptor to_fork_server_;
  std::optional<Process> fork_server_;
};

}  // namespace cultivar
