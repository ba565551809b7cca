#pragma once

#include <map>
#include <memory>
#include <string>

#include "fitness/judge/task_context.h"
#include "fitness/judge/timing/shared_core.h"

namespace cultivar {

/// How one call is made.
struct CallPlan {
  Manner manner = Manner::PLAIN;
  /// The runner is ready before the inputs are there, and the judge observes the call from its
  /// word to start. A CPU has only the usual route.
  std::optional<Route> gated;
  bool zeroed = false;  ///< The outputs are, where the rules would have them poisoned.
};

/// One kernel in one runner. Its first failure stands, and every later step does nothing.
class KernelSession {
 public:
  /// In a runner from the context.
  KernelSession(TaskContext& context, Built::Reader kernel);
  /// In this one, which is `slowdown` times as slow if it was started under some tool.
  KernelSession(TaskContext& context, Built::Reader kernel, std::unique_ptr<Runner> runner,
                double slowdown = 1);

  /// What a hand-over costs with no call in it. A kernel that is loaded can lengthen it.
  Microseconds measure_idle_trip();
  /// Throws Unavailable if it has failed, which before `load` is no fault of the kernel.
  void require_sound() const;
  /// Until this, a gated call only clears the tensors, which shows what a call costs by itself.
  void load();
  /// A runner that has been left waiting is slow at its next hand-over. This takes that one.
  void warm_up();

  /// Lets the judge take a step of its own. A kernel that has left too little memory for it fails.
  void make_room(const std::function<void()>& step);
  /// The same, for a step that gets a case.
  const Case& make_case(const std::function<const Case&()>& make);

  /// Checks nothing.
  RoundTrip call(const WorkloadState& workload, const Case& secret, const CallPlan& plan = {});
  /// Checks all but the outputs' values.
  RoundTrip watched_call(const WorkloadState& workload, const Case& secret,
                         const CallPlan& plan = {});
  RoundTrip checked_call(const WorkloadState& workload, const Case& secret,
                         const CallPlan& plan = {});

  /// Has this workload's gated calls leave returned outputs where they lie, for the judge to read.
  /// The judge could not tell the time of a copy from the kernel's own.
  void share_outputs(const WorkloadState& workload, const Case& secret);

  /// Records a call as a graph, for calls by that route. Returns why it cannot, or nothing.
  std::string capture(const WorkloadState& workload, const Case& secret);

  /// Holds the last call's outputs to the task's own checker, if it has one and there is room.
  void ask_checker(const WorkloadState& workload, const Case& secret);

  /// The region that holds the last call's outputs.
  [[nodiscard]] const std::byte* outputs() const { return outputs_; }

  [[nodiscard]] bool failed() const { return runner_->failure().has_value(); }
  void fail(std::optional<Failure> failure) { runner_->fail(std::move(failure)); }
  /// What a failure from here on is said to have happened under, such as ", with negative inputs".
  void set_circumstance(std::string words);

  /// Whether some call passed only against the reference in higher precision.
  [[nodiscard]] bool outdid_reference() const { return outdid_reference_; }

  /// Ends it. The failure says where it happened.
  /// If it has passed and `kept` is not null, its runner goes there and lives on.
  std::optional<Failure> leave(std::unique_ptr<Runner>* kept = nullptr);
  /// Ends it, for a runner under a tool, and returns all that was printed.
  std::string leave_and_listen();

 private:
  struct SharedOutput {
    Memory block;
    std::span<std::byte> bytes;
  };

  /// Gives the runner its arguments, and has it prepare. Returns how long the call may take.
  Seconds bind(const WorkloadState& workload, const Case& secret, bool shifts);
  void prepare(const Layout& layout, const Case& secret, Seconds timeout);
  RoundTrip direct_call(const Case& secret, const CallPlan& plan, Seconds timeout);
  /// On a CPU, and on a GPU.
  RoundTrip gated_call(const Case& secret, const CallPlan& plan, Seconds timeout,
                       const SharedCore& core);
  RoundTrip gated_call(const Case& secret, const CallPlan& plan, Seconds timeout);
  [[nodiscard]] bool is_zeroed(const CallPlan& plan) const;
  /// The outputs of a region, or where they are shared, those.
  [[nodiscard]] Buffers outputs_in(std::byte* region, bool with_shared = false) const;
  /// Takes them out of the runner's reach, if there is room. Returns the region that has them.
  std::byte* take_outputs(const Buffers& outputs);
  RoundTrip idle();

  TaskContext& context_;
  Built::Reader kernel_;
  std::unique_ptr<Runner> runner_;
  double slowdown_;
  const WorkloadState* workload_ = nullptr;
  unsigned calls_ = 0;  ///< On that workload, before the latest.
  std::string circumstance_;
  std::uint64_t prepared_ = 0;
  std::byte* arena_ = nullptr;
  std::byte* region_ = nullptr;
  const std::byte* outputs_ = nullptr;
  std::map<unsigned, SharedOutput> shared_;  ///< By their positions.
  Microseconds last_wall_{};                 ///< Of the latest call that was not gated.
  bool outdid_reference_ = false;
};

}  // namespace cultivar
