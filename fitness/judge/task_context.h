#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "fitness/judge/checks/input_kind.h"
#include "fitness/judge/oracle.h"
#include "fitness/judge/runners/launcher.h"

namespace cultivar {

/// One workload, and what the survey has learned of it.
struct WorkloadState {
  Layout layout;
  unsigned calls = 0;  ///< Timed ones, after one to warm up.
  Seconds timeout{};
  Seconds case_time{};                    ///< What it takes to make a case, with its answer.
  Microseconds least_overhead{INFINITY};  ///< Of a gated call, in any round so far.
  std::vector<double> overheads_us;       ///< The latest batches of it on a GPU, newest first,
  Instant overhead_measured;              ///< and when the newest was taken.
  double typical_output = 0;              ///< The largest root mean square of any.
  std::vector<InputKind> kinds;
  std::vector<unsigned> recorded;  ///< The inputs that each case changes, since none is random.
  double flops = 0;
  double bound_us = NAN;
  std::vector<double> error_limits;  ///< For each output, relative to its scale.
  bool representative = false;       ///< One of the few that stand for a heavy task.
  unsigned pool_size = 0;
  std::vector<Case> pool;
  unsigned pooled = 0;  ///< So many of its first cases are made. The rest are only memory.
};

/// A runner that is kept between the trials of one family.
struct TrialRunner {
  std::uint64_t family = 0;
  std::unique_ptr<Runner> runner;
  unsigned trials = 0;
  Microseconds idle_trip{};  ///< At most what it was before it loaded any.
};

/// What Nsight Compute said of a kernel's call on the largest workload.
struct CountedCall {
  Microseconds latency;
  Record<Profile> profile;  ///< Without launches or stalls.
};

/// Everything that judging one task's kernels needs: the reference, a pool of cases and the arena.
class TaskContext {
 public:
  struct Setup {
    Record<Task> task;
    Record<JudgeSettings> settings;
    Record<Built> reference;                 ///< A native one.
    std::uint64_t room;                      ///< How much of the device's memory it may use.
    std::map<std::string, fs::path> pieces;  ///< Of stored inputs, by hash.
    /// Its workloads are from the ranges, and the reference may refuse any.
    bool is_drawn = false;
  };

  /// Whether a workload takes so much of `room` that cases must wait in the host's memory, and
  /// the reference and the kernel take turns to have an arena.
  static bool is_cramped(Task::Reader task, std::uint64_t room);

  /// It needs a survey before it is used. Throws InputError if the task's generator fails.
  TaskContext(Accelerator& accelerator, Launcher& launcher, Setup setup);

  /// For the same task with these workloads, in the room that is left. It too needs a survey.
  [[nodiscard]] std::unique_ptr<TaskContext> with_drawn(
      const std::vector<Record<Workload>>& workloads) const;
  /// The largest workload that such a context can hold without being cramped.
  [[nodiscard]] std::uint64_t room_for_drawn() const;

  /// What reading or writing so many bytes takes, at the device's ceiling.
  Microseconds time_to_move(std::uint64_t bytes);

  [[nodiscard]] bool serves(Task::Reader task, JudgeSettings::Reader settings) const;
  [[nodiscard]] bool is_cramped() const { return cramped_; }
  /// Whether the task has a checker, and outputs can be kept while that runs.
  [[nodiscard]] bool can_check() const { return task_->getChecker().size() > 0 && !cramped_; }

  [[nodiscard]] Accelerator& accelerator() const { return accelerator_; }
  [[nodiscard]] Launcher& launcher() const { return launcher_; }
  [[nodiscard]] Task::Reader task() const { return *task_; }
  [[nodiscard]] JudgeSettings::Reader settings() const { return *setup_.settings; }
  [[nodiscard]] const std::vector<std::string>& stride_sentences() const { return strides_; }

  /// Smallest first.
  std::vector<WorkloadState>& workloads() { return workloads_; }
  ArenaHolder& arena_holder() { return arena_holder_.value(); }
  Oracle& oracle() { return oracle_.value(); }
  /// `more` may add to the request that loads a Python reference. The result outlives the context.
  [[nodiscard]] Oracle::Setup reference_setup(
      const std::function<void(ToRunner::LoadReference::Builder)>& more = {}) const;

  /// Room for a region's outputs, out of any runner's reach. Null if the context is cramped.
  [[nodiscard]] std::byte* taken() const { return taken_.get(); }

  /// Inputs that nobody has seen, with no outputs yet. They last until the next such case.
  /// Unless `new_constants`, the constant ones are those of this workload's last.
  Case& draw_case(const WorkloadState& workload, bool new_constants = true);
  /// The same, with its outputs.
  Case& fresh_case(const WorkloadState& workload, bool new_constants = true);
  /// A different one for each `call` of a round. Past the pool's end, they are fresh.
  const Case& pooled_case(WorkloadState& workload, unsigned call);
  /// Makes the oldest cases anew, all of them unless that is slow, and any that a round lacks.
  void renew_pools();
  /// Decides how many cases each workload may keep, once it is known how many calls it gets and how
  /// much memory the reference holds.
  void plan_pools();

  /// Lets go of each pool's cases but the first. They are made again as they are needed.
  void shrink_pools();

  /// About how much of the device's memory it holds between jobs,
  [[nodiscard]] std::uint64_t held_bytes() const;
  /// how much more its reference takes during one, which this frees,
  std::uint64_t release_working_bytes();
  /// and how much its pools and a few runners may yet take.
  [[nodiscard]] std::uint64_t spare_bytes() const;

  /// Has runners get ready for kernels in this language.
  void start_runners_ahead(Language language);
  /// A runner that has started, and has run nothing yet.
  std::unique_ptr<Runner> take_runner(Language language);
  /// Its kernels' code is still alive, and must not be while any other kernel has this arena.
  void end_trial_runner();

  Record<Survey> survey;
  TrialRunner trial_runner;
  std::map<std::string, CountedCall> counted;  ///< By a hash of the source, less its knobs.
  Seconds in_kernels{};                        ///< During the present job.
  std::set<unsigned> faint_inputs;             ///< Those that barely move the usual answers.
  bool can_widen = false;  ///< A kernel may match the reference in higher precision.
  bool disturbed = false;  ///< The last round was, however often it was retaken.

 private:
  void draw(const WorkloadState& workload, Case& made);
  [[nodiscard]] std::uint64_t room_left() const;
  [[nodiscard]] RunnerSetup kernel_setup(Language language) const;

  Accelerator& accelerator_;
  Launcher& launcher_;
  Setup setup_;
  Record<Task> task_;  ///< As its rules have it, and with its generator's strides.
  std::vector<std::string> strides_;
  bool cramped_;
  std::vector<WorkloadState> workloads_;
  std::optional<ArenaHolder> arena_holder_;
  Memory taken_;
  Case fresh_;
  const WorkloadState* fresh_workload_ = nullptr;
  std::optional<Oracle> oracle_;
  std::size_t next_renewed_ = 0;
  std::uint64_t working_bytes_ = 0;
};

/// A workload's calls take turns at this many places. A place can move a time by several percent,
/// so every round has the same ones.
constexpr std::uint64_t kShifts = 4;

/// About what a runner holds of the device's memory before it has done anything.
std::uint64_t bytes_of_a_runner(Accelerator& accelerator);

}  // namespace cultivar
