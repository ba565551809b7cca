#pragma once

#include <optional>

#include "fitness/judge/visit.h"
#include "support/statistics.h"

/// The runner's clock is within a kernel's reach, and the judge's own is not.
namespace cultivar {

/// Finds what the judge observes of a gated call beyond the call itself, in a visit that has loaded
/// no kernel.
Observation measure_overhead(Bench& bench, Visit& visit, Station& station);

/// Holds the times that a kernel claims on one workload to what the judge observes.
class ClockCheck {
 public:
  ClockCheck(Bench& bench, Visit& visit, Station& station, Observation overhead,
             Built::Reader kernel)
      : bench_{bench}, visit_{visit}, station_{station}, overhead_{overhead}, kernel_{kernel} {}

  /// The time that may stand for `claimed`, given this gated call. A stall looks like a lie but
  /// passes, so it is empty when another call is needed. Time that no call accounts for is charged
  /// to the kernel. If the runner's own clock never shows that time, the visit fails as a cheat.
  std::optional<Microseconds> settle(Microseconds claimed, const Handover& call);

  /// Whether it has charged the kernel more than noise explains.
  [[nodiscard]] bool has_charged() const { return has_charged_; }
  /// Whether something else on the device may be the cause of that.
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
  [[nodiscard]] Microseconds drain_for(Microseconds seen) const;
  /// Says whether to try again.
  bool count_miss(const Handover& call, Microseconds shortfall);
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
  bool has_charged_ = false;
  bool was_disturbed_ = false;
};

}  // namespace cultivar
