#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <stop_token>

#include "fitness/build/builder.h"
#include "fitness/judge_process.h"
#include "fitness/judge_queue.h"
#include "fitness/known_screens.h"
#include "tasks/canary.h"
#include "tasks/loaded_task.h"

namespace cultivar {

/// The best device that this host has and this build can use.
Target best_target();

/// A seat for each device that `worker.devices` asks for. Throws as an Evaluator's constructor
/// does.
std::vector<Seat> seats_for(Target target, WorkerSettings::Reader settings);

/// The piece of a stored input that has this hash. Throws if it cannot be had.
using PieceSource = std::function<std::string(const std::string& hash)>;

inline PieceSource pieces_from(const LoadedTask& loaded) {
  return [&loaded](const std::string& hash) { return loaded.pieces.read(hash); };
}

/// Source in, measurements out, for one device. Threads that call it at once build side by side
/// and take turns at the judge. They must outlive it, since one may have to start a new judge.
class Evaluator {
 public:
  /// Throws PermanentlyUnavailable if the device, its compiler or the sandbox cannot be had.
  Evaluator(Seat seat, const Sandbox& sandbox, Record<WorkerSettings> settings);

  [[nodiscard]] const Record<Device>& device() const { return device_; }

  /// The canary that suits this device and the software here.
  [[nodiscard]] CanaryKit canary() const {
    return canary_for(seat_.target, builder_.nki_dialect());
  }

  /// How many jobs at once keep both the compilers and the judge busy, even through a long job.
  [[nodiscard]] unsigned capacity() const { return 5 * builder_.parallelism(); }

  /// How many judges it has replaced for being stuck. Any thread.
  [[nodiscard]] unsigned stuck_judges() const { return stuck_judges_; }
  /// Whether no judge has answered since the last of those. Any thread.
  [[nodiscard]] bool is_stuck() const { return is_stuck_; }

  /// Has `listener` told when the judge starts on a job and when it is done. Call it before any.
  void announce_timing_to(std::function<void(bool timing)> listener) {
    on_timing_ = std::move(listener);
  }

  /// A trial whose machine code has been screened gets that screen's result, until this is called.
  void forget_screens() { known_screens_.clear(); }

  /// Whatever a kernel does, it gets a verdict. Throws InputError if the task is at fault, and
  /// Unavailable if our machinery is or `stop` is requested.
  Record<Evaluation> evaluate(Task::Reader task, EvaluateJob::Reader job,
                              const std::stop_token& stop = {}, const PieceSource& source = {},
                              const JobObserver* observer = nullptr);

  /// Runs a Python program that uses the device by itself, such as a benchmark's own harness, in
  /// a sandbox. `guest.arguments` follow the interpreter, and `guest.folder` is writable.
  /// `libraries` are folders for it to see and import from.
  Finished host(Command guest, const std::vector<fs::path>& libraries, Seconds timeout);

 private:
  Record<Evaluation> build_and_judge(Task::Reader task, EvaluateJob::Reader job,
                                     const std::stop_token& stop, const PieceSource& source,
                                     const JobObserver* observer);
  /// Those of the task's repository. Nothing is timed meanwhile.
  Finished run_tests(Task::Reader task, Kernel::Reader kernel, Seconds timeout,
                     const std::stop_token& stop, const PieceSource& source);
  /// Confined with the device, the compilers and `readable`. It may write to its folder.
  Command with_device(Command guest, const std::vector<fs::path>& readable);
  Build build_contender(Task::Reader task, const std::string& task_hash, EvaluateJob::Reader job,
                        Kernel::Reader kernel, const std::stop_token& stop);
  fs::path build_reference(Task::Reader task, Seconds timeout, const std::stop_token& stop);
  fs::path build_instrumented(Task::Reader task, EvaluateJob::Reader job,
                              const std::stop_token& stop);
  fs::path cache_piece(Task::Reader task, const std::string& hash, const PieceSource& source);
  std::vector<Record<Piece>> cache_pieces(Task::Reader task, const PieceSource& source);
  /// All but the paths of the contenders.
  Record<ToJudge> order_for(Task::Reader task, const std::string& task_hash,
                            EvaluateJob::Reader job, const std::stop_token& stop,
                            const PieceSource& source);
  Record<Evaluation> judge(const Record<ToJudge>& order, const std::string& task_hash,
                           const std::stop_token& stop, const JobObserver* observer);
  /// For the thread whose turn it is.
  Record<FromJudge> ask_judge(const Record<ToJudge>& order, const std::stop_token& stop,
                              const JobObserver* observer);

  Seat seat_;
  bool sandboxed_;
  Record<WorkerSettings> settings_;
  std::unique_ptr<JudgeProcess> judge_;  ///< Null after a failure, until it is next needed.
  Builder builder_;
  Record<Device> device_;
  Record<Admission> admission_;
  std::atomic<unsigned> stuck_judges_{0};
  std::atomic<bool> is_stuck_{false};
  std::mutex pieces_mutex_;
  JudgeQueue queue_;
  KnownScreens known_screens_;
  std::set<std::string> passed_tests_;  ///< For the thread whose turn it is.
  std::function<void(bool)> on_timing_;
};

}  // namespace cultivar
