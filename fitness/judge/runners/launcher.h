#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fitness/judge/runners/device_lock.h"
#include "fitness/judge/runners/runner.h"
#include "fitness/python/interpreter.h"

namespace cultivar {

/// Starts each kind of runner on one device, ahead of time where it is told to. A function that is
/// asked for Python throws PermanentlyUnavailable if there is no interpreter with PyTorch.
class Launcher {
 public:
  /// `readable` are the folders that built code may need.
  Launcher(const Accelerator& accelerator, const Sandbox& sandbox, Record<WorkerSettings> settings,
           std::vector<fs::path> readable, Record<Instruments> instruments);

  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  [[nodiscard]] Instruments::Reader instruments() const { return *instruments_; }

  [[nodiscard]] DeviceLock& device_lock() { return device_lock_; }

  RunnerSetup for_reference(Language language);
  RunnerSetup for_kernel(Language language);

  /// One that `tool`, a command line, starts and watches.
  RunnerSetup under(const std::vector<std::string>& tool, Language language);
  [[nodiscard]] RunnerSetup with_address_sanitizer() const;

  /// Has so many such runners getting ready, for any task to take.
  void start_ahead(const RunnerSetup& setup, std::size_t count = 1);
  /// One that has run nothing yet, and may not have started. It gets `arena`, unless that is null.
  std::unique_ptr<Runner> take(const RunnerSetup& setup, const Arena* arena);
  /// Returns once they have let go of the device.
  void end_spares();
  /// Kills a runner, and lets it end in the background.
  void dismiss(std::unique_ptr<Runner> runner);

 private:
  struct Spare {
    RunnerSetup setup;
    std::unique_ptr<Runner> runner;
  };

  void dismiss_spares() const;
  RunnerSetup in_python(bool warm);

  Record<WorkerSettings> settings_;
  Record<Instruments> instruments_;
  DeviceLock device_lock_;
  RunnerSetup native_;
  std::optional<Interpreter> python_;
  std::deque<Spare> spares_;  ///< Oldest first.
  std::deque<std::unique_ptr<Runner>> leaving_;
};

}  // namespace cultivar
