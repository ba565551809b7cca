#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "fitness/build/build_plan.h"
#include "fitness/build/cache.h"
#include "fitness/build/setting_pairs.h"
#include "fitness/neuron/compiler.h"
#include "fitness/python/interpreter.h"
#include "protocol/judge.capnp.h"
#include "protocol/record.h"
#include "protocol/report.capnp.h"
#include "support/clock.h"
#include "support/ranked_semaphore.h"

namespace cultivar {

struct Build {
  fs::path built;       ///< Holds a Built. Empty if the kernel does not compile.
  std::string errors;   ///< Then, the part of the compiler's output that matters.
  std::string printed;  ///< All of that output, if it compiled and was not in the cache.
};

/// Throws Unavailable if the cache has been emptied since the build.
Record<Built> read_built(const fs::path& file);

/// Builds kernels for one device, which it never touches, in sandboxes, several at a time.
/// Any thread.
class Builder {
 public:
  /// It shares the host's spare cores with `siblings` others.
  /// Throws PermanentlyUnavailable if the compiler is missing or cannot run in the sandbox.
  Builder(const Record<Device>& device, Sandbox sandbox, const Record<WorkerSettings>& settings,
          unsigned siblings = 0);

  /// Throws Unavailable when the kernel is not to blame, and when `stop` is requested.
  Build build(Task::Reader task, Kernel::Reader kernel, Seconds timeout,
              const std::stop_token& stop, std::vector<std::string> more_flags = {});

  /// The same, for a knob trial. It waits for a core behind the other builds, and behind trials of
  /// a lower `rank`, which is above zero. It may then be built into one library with another of its
  /// family. Nothing but a trial should run such a library.
  Build build_setting(Task::Reader task, Kernel::Reader kernel, const std::string& family,
                      unsigned rank, Seconds timeout, const std::stop_token& stop);

  /// What the compiler makes of a kernel, warnings included, for its author to read. Throws as
  /// `build` does, and InputError if there is no machine code to be had. It is in inspection.cpp.
  Record<BuildReport> inspect(Task::Reader task, Kernel::Reader kernel, bool disassembles,
                              Seconds timeout, const std::stop_token& stop);

  [[nodiscard]] unsigned parallelism() const { return parallelism_; }
  [[nodiscard]] const std::string& compiler_version() const { return compiler_version_; }
  /// The versions of PyTorch, Triton and CUDA's libraries, by name, for those that are here.
  [[nodiscard]] const std::map<std::string, std::string>& software() const { return software_; }

  /// The folders, beyond the system's, that the compiler and what it builds need to see.
  [[nodiscard]] const std::vector<fs::path>& readable() const { return readable_; }
  [[nodiscard]] const Record<Instruments>& instruments() const { return instruments_; }
  [[nodiscard]] const std::vector<fs::path>& compilers() const { return toolchain_.programs; }
  [[nodiscard]] const std::string& python_versions() {
    return nki_ ? nki_->versions() : python().versions();
  }
  /// One that it can compile.
  [[nodiscard]] NkiDialect nki_dialect() const { return nki_ ? nki_->dialect() : NkiDialect{}; }
  [[nodiscard]] BuildCache& cache() { return cache_; }

 private:
  struct Recipe {
    Task::Reader task;
    Language language;
    BuildPlan plan;
    std::string key;  ///< In the cache.
  };

  Recipe recipe_for(Task::Reader task, Kernel::Reader kernel,
                    std::vector<std::string> more_flags = {});
  Build build_alone(const Recipe& recipe, unsigned rank, Seconds timeout,
                    const std::stop_token& stop);
  /// For a thread that holds a core.
  Build compile(const Recipe& recipe, Seconds timeout, const std::stop_token& stop);
  /// Likewise. Gives the partner its build, and returns this setting's, or else no path.
  fs::path compile_pair(Task::Reader task, Kernel::Reader own, SettingPairs::Setting& partner,
                        Seconds timeout, const std::stop_token& stop);
  [[nodiscard]] Command confined(std::vector<std::string> arguments, const fs::path& folder) const;
  [[nodiscard]] Record<Instruments> find_instruments() const;
  void find_software();
  const Interpreter& python();
  [[nodiscard]] Finished run_compiler(const std::vector<std::string>& arguments,
                                      const fs::path& folder, Seconds timeout,
                                      const std::stop_token& stop) const;
  Finished run_python(const fs::path& folder, Seconds timeout, const std::stop_token& stop);

  Record<Device> device_;
  Sandbox sandbox_;
  Record<WorkerSettings> settings_;
  Limits limits_;
  Toolchain toolchain_;
  std::vector<fs::path> readable_;
  BuildCache cache_;
  unsigned parallelism_;
  RankedSemaphore cores_;
  SettingPairs pairs_;
  std::string compiler_version_;
  std::map<std::string, std::string> software_;
  std::string headers_stamp_;
  Record<Instruments> instruments_;
  std::optional<NkiCompiler> nki_;  ///< On neuron, where the toolchain only builds references.
  std::mutex python_mutex_;
  std::optional<Interpreter> python_;
};

}  // namespace cultivar
