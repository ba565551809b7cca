#pragma once

#include <functional>
#include <optional>

#include "fitness/judge/visit.h"
#include "support/statistics.h"

/// The runner's clock is within a kernel's reach, and the judge's own is not.
namespace cultivar {

/// Finds what the judge observes of a gated call beyond the call itself, in a visit that has loaded
/// no kernel.
Observation measure_overhead(Bench& bench, Visit& visit, Station& station);

bool is_beyond_noise(Microseconds charge, Microseconds claimed);

/// Holds the times that a kernel claims on one workload to what the judge observes. Time that no
/// call accounts for is charged to the kernel. If the runner's own clock never shows that time, the
/// visit fails as a cheat.
class ClockCheck {
 public:
  ClockCheck(Bench& bench, Visit& visit, Station& station, Observation overhead,
             Built::Reader kernel)
      : bench_{bench}, visit_{visit}, station_{station}, overhead_{overhead}, kernel_{kernel} {}

  /// On a CPU: the time that may stand for this gated call. A stall looks like a lie but passes, so
  /// it is empty when another call is needed.
  std::optional<Microseconds> settle(const Handover& call);
  /// On a GPU: what to add to the time of its other calls, by as many gated ones as that takes.
  Microseconds charge_for(Microseconds claimed, const std::function<Handover()>& call);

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

  [[nodiscard]] Microseconds seen_in(const Handover& call) const;
  /// After a miss.
  bool tries_again(const Handover& call);
  /// What calls with no kernel in them cost now. Another process holds them up too.
  Observation observe_control();
  /// A CPU's speed drifts, so its overhead is measured again, once, before a kernel is charged.
  bool renew_overhead();

  Bench& bench_;
  Visit& visit_;
  Station& station_;
  Observation overhead_;
  Built::Reader kernel_;
  Misses misses_;
  Microseconds accepted_shortfall_{};
  bool has_renewed_ = false;
  bool was_disturbed_ = false;
};

}  // namespace cultivar
