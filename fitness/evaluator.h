#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "fitness/build/builder.h"
#include "fitness/judge_process.h"
#include "support/turnstile.h"

namespace cultivar {

/// The best device that this host has and this build can use.
Target best_target();

/// A seat for each device that `worker.devices` asks for. Throws as an Evaluator's constructor
/// does.
std::vector<Seat> seats_for(Target target, WorkerSettings::Reader settings);

/// Source in, measurements out, for one device. Threads that call it at once build side by side
/// and take turns at the judge. They must outlive it, since one may have to start a new judge.
class Evaluator {
 public:
  /// Throws PermanentlyUnavailable if the device, its compiler or the sandbox cannot be had.
  Evaluator(Seat seat, const Sandbox& sandbox, Record<WorkerSettings> settings);

  [[nodiscard]] const Record<Device>& device() const { return device_; }

  /// How many jobs at once keep both the compilers and the judge busy.
  [[nodiscard]] unsigned capacity() const { return builder_.parallelism() + 2; }

  /// Has `listener` told when the judge starts on a job and when it is done. Call it before any.
  void announce_timing_to(std::function<void(bool timing)> listener) {
    on_timing_ = std::move(listener);
  }

  /// Whatever a kernel does, it gets a verdict. Throws InputError if the task is at fault, and
  /// Unavailable if our machinery is or `stop` is requested.
  Record<Evaluation> evaluate(Task::Reader task, EvaluateJob::Reader job,
                              const std::stop_token& stop = {});

 private:
  fs::path build_reference(Task::Reader task, Seconds timeout, const std::stop_token& stop);
  fs::path build_instrumented(Task::Reader task, EvaluateJob::Reader job,
                              const std::stop_token& stop);
  Record<Evaluation> judge(const Record<ToJudge>& order, const std::stop_token& stop);

  Seat seat_;
  bool sandboxed_;
  Record<WorkerSettings> settings_;
  std::unique_ptr<JudgeProcess> judge_;  ///< Null after a failure, until it is next needed.
  Builder builder_;
  Record<Device> device_;
  Turnstile judge_turn_{1};
  std::function<void(bool)> on_timing_ = [](bool) {};
};

}  // namespace cultivar
