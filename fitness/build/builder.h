#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "fitness/build/cache.h"
#include "fitness/build/toolchain.h"
#include "protocol/record.h"
#include "support/clock.h"
#include "support/sandbox.h"
#include "support/turnstile.h"

namespace cultivar {

struct Build {
  fs::path library;    ///< Empty if the kernel does not compile.
  std::string errors;  ///< Then, the part of the compiler's output that matters.
};

/// Compiles kernels for one device, in sandboxes, several at a time. Any thread.
class Builder {
 public:
  /// Throws PermanentlyUnavailable if the compiler is missing or cannot run in the sandbox.
  Builder(const Record<Device>& device, Sandbox sandbox, const Record<WorkerSettings>& settings);

  /// Throws Unavailable when the kernel is not to blame, and when `stop` is requested.
  Build build(Task::Reader task, Kernel::Reader kernel, Seconds timeout,
              const std::stop_token& stop);

  [[nodiscard]] unsigned parallelism() const { return parallelism_; }
  [[nodiscard]] const std::string& compiler_version() const { return compiler_version_; }

  /// The folders, beyond the system's, that the compiler and what it builds need to see.
  [[nodiscard]] const std::vector<fs::path>& readable() const { return readable_; }

 private:
  [[nodiscard]] Command confined(std::vector<std::string> arguments, const fs::path& folder) const;
  Build compile(const Command& command, Seconds timeout, const std::stop_token& stop);

  Record<Device> device_;
  Sandbox sandbox_;
  Limits limits_;
  Toolchain toolchain_;
  std::vector<fs::path> readable_;
  BuildCache cache_;
  unsigned parallelism_;
  Turnstile cores_;
  std::string compiler_version_;
};

}  // namespace cultivar
