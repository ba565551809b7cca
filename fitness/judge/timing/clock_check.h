#pragma once

#include <functional>
#include <map>
#include <optional>

#include "fitness/judge/kernel_session.h"
#include "support/statistics.h"

/// The runner's clock is within a kernel's reach, and the judge's own is not.
namespace cultivar {

/// Finds what the judge observes of a gated call beyond the call itself, in a session that has
/// loaded no kernel.
Observation measure_overhead(TaskContext& context, KernelSession& session, WorkloadState& workload);

bool is_beyond_noise(Microseconds charge, Microseconds claimed);

/// What some gated calls on a GPU have shown of one kernel on one workload.
struct GateReading {
  /// Whether they leave no reason to charge a kernel that claims this time.
  [[nodiscard]] bool bears_out(Microseconds claimed) const;

  Observation overhead;
  Microseconds seen;  ///< Their mean, without that overhead.
  std::size_t calls;
  unsigned rounds = 0;  ///< That it has served since.
};
using GateReadings = std::map<unsigned, GateReading>;  ///< By workload.

/// Holds the times that a kernel claims on one workload to what the judge observes. Time that no
/// call accounts for is charged to the kernel. If the runner's own clock never shows that time, the
/// session fails as a cheat.
class ClockCheck {
 public:
  ClockCheck(TaskContext& context, KernelSession& session, WorkloadState& workload,
             Observation overhead, Built::Reader kernel)
      : context_{context},
        session_{session},
        workload_{workload},
        overhead_{overhead},
        kernel_{kernel} {}

  /// On a CPU: the time that may stand for this gated call. A stall looks like a lie but passes, so
  /// it is empty when another call is needed.
  std::optional<Microseconds> settle(const RoundTrip& call);
  /// On a GPU: what to add to the time of its other calls, by as many gated ones as that takes.
  Microseconds charge_for(Microseconds claimed, const std::function<RoundTrip()>& call);
  /// What those calls showed.
  [[nodiscard]] GateReading reading(Microseconds claimed) const;

  /// Whether something else on the device may be the cause of a charge.
  [[nodiscard]] bool was_disturbed() const { return was_disturbed_; }

 private:
  /// The calls in a row that have not borne the claim out.
  struct Misses {
    Samples shortfalls_us;  ///< Of the claim, from what the judge saw.
    unsigned unqueued = 0;
    Microseconds least_hidden{INFINITY};  ///< From the runner's own clock, past any noise.
    bool others_delayed = false;
  };

  [[nodiscard]] Microseconds seen_in(const RoundTrip& call) const;
  /// After a miss.
  bool tries_again(const RoundTrip& call);
  /// What calls with no kernel in them cost now. Another process holds them up too.
  Observation observe_control();
  /// A CPU's speed drifts, so its overhead is measured again, once, before a kernel is charged.
  bool renew_overhead();

  TaskContext& context_;
  KernelSession& session_;
  WorkloadState& workload_;
  Observation overhead_;
  Built::Reader kernel_;
  Misses misses_;
  Microseconds accepted_shortfall_{};
  bool has_renewed_ = false;
  bool was_disturbed_ = false;
};

}  // namespace cultivar
