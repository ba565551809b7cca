#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fitness/judge/runner.h"
#include "fitness/python/interpreter.h"

namespace cultivar {

/// Knows how to start each kind of runner on one device. A function that is asked for Python
/// throws PermanentlyUnavailable if there is no interpreter with PyTorch.
class Launcher {
 public:
  /// `readable` are the folders that built code may need.
  Launcher(const Accelerator& accelerator, const Sandbox& sandbox, Record<WorkerSettings> settings,
           std::vector<fs::path> readable, Record<Instruments> instruments);

  [[nodiscard]] Instruments::Reader instruments() const { return *instruments_; }

  RunnerSetup for_reference(Language language);
  RunnerSetup for_kernel(Language language);

  /// One that `tool`, a command line, starts and watches.
  RunnerSetup under(const std::vector<std::string>& tool, Language language);
  [[nodiscard]] RunnerSetup with_address_sanitizer() const;

 private:
  RunnerSetup in_python(bool warm);

  Record<WorkerSettings> settings_;
  Record<Instruments> instruments_;
  RunnerSetup native_;
  std::optional<Interpreter> python_;
};

}  // namespace cultivar
