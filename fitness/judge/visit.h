#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fitness/judge/bench.h"
#include "fitness/judge/shared_core.h"

namespace cultivar {

/// How one call is made.
struct CallPlan {
  Manner manner = Manner::PLAIN;
  /// The runner is ready before the inputs are there, and the judge observes the call from its
  /// word to start. A CPU has only the usual route.
  std::optional<Route> gated;
  bool zeroed = false;  ///< The outputs are, where the rules would have them poisoned.
};

/// One kernel's stay in one runner. Its first failure stands, and every later step does nothing.
class Visit {
 public:
  /// In a runner from the bench.
  Visit(Bench& bench, Built::Reader kernel);
  /// In one that has been started under some tool, which is `slowdown` times as slow.
  Visit(Bench& bench, Built::Reader kernel, std::unique_ptr<Runner> runner, double slowdown);

  /// What a hand-over costs with no call in it. Use it before `load`.
  Microseconds measure_idle_handover();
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
  Handover call(const Station& station, const Case& secret, const CallPlan& plan = {});
  /// Checks all but the outputs' values.
  Handover watched_call(const Station& station, const Case& secret, const CallPlan& plan = {});
  Handover checked_call(const Station& station, const Case& secret, const CallPlan& plan = {});

  /// Has this workload's gated calls leave returned outputs where they lie, for the judge to read.
  /// The judge could not tell the time of a copy from the kernel's own.
  void share_outputs(const Station& station, const Case& secret);

  /// Records a call as a graph, for calls by that route. Returns why it cannot, or nothing.
  std::string capture(const Station& station, const Case& secret);

  /// Holds the last call's outputs to the task's own checker, if it has one and there is room.
  void ask_checker(const Station& station, const Case& secret);

  /// The region that holds the last call's outputs.
  [[nodiscard]] const std::byte* outputs() const { return outputs_; }

  [[nodiscard]] bool failed() const { return runner_->failure().has_value(); }
  void fail(std::optional<Failure> failure) { runner_->fail(std::move(failure)); }
  /// What a failure from here on is said to have happened under, such as ", with negative inputs".
  void set_circumstance(std::string words);

  /// Whether some call passed only against the reference in higher precision.
  [[nodiscard]] bool outdid_reference() const { return outdid_reference_; }

  /// Ends it. The failure says where it happened.
  std::optional<Failure> leave();
  /// Ends it, for a runner under a tool, and returns all that was printed.
  std::string leave_and_listen();

 private:
  struct SharedOutput {
    Memory block;
    std::span<std::byte> bytes;
  };

  /// Gives the runner its arguments, and has it prepare. Returns how long the call may take.
  Seconds bind(const Station& station, const Case& secret, bool shifts);
  void prepare(const Layout& layout, const Case& secret, Seconds timeout);
  Handover direct_call(const Case& secret, const CallPlan& plan, Seconds timeout);
  /// On a CPU, and on a GPU.
  Handover gated_call(const Case& secret, const CallPlan& plan, Seconds timeout,
                      const SharedCore& core);
  Handover gated_call(const Case& secret, const CallPlan& plan, Seconds timeout);
  [[nodiscard]] bool is_zeroed(const CallPlan& plan) const;
  /// The outputs of a region, or where they are shared, those.
  [[nodiscard]] Buffers outputs_in(std::byte* region, bool with_shared = false) const;
  /// Takes them out of the runner's reach, if there is room. Returns the region that has them.
  std::byte* take_outputs(const Buffers& outputs);
  Handover idle();

  Bench& bench_;
  Built::Reader kernel_;
  std::unique_ptr<Runner> runner_;
  double slowdown_;
  const Station* station_ = nullptr;
  unsigned calls_ = 0;  ///< On that station, before the latest.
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
