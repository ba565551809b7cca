#pragma once

#include <optional>

#include "fitness/judge/visit.h"

/// The runner's clock is within a kernel's reach, and the judge's own is not.
namespace cultivar {

/// Finds what the judge observes of a call beyond the call itself, in a visit that has loaded no
/// kernel.
Observation measure_overhead(Bench& bench, Visit& visit, Station& station);

/// Holds the times that a kernel claims on one workload to what the judge observes.
class ClockCheck {
 public:
  ClockCheck(Bench& bench, Visit& visit, const Layout& layout, Observation overhead,
             Language language)
      : bench_{bench}, visit_{visit}, layout_{layout}, overhead_{overhead}, language_{language} {}

  /// The time that may stand for `claimed`, given this observed call. A stall looks like a lie but
  /// passes, so it is empty when another call is needed. Time that no call accounts for is charged
  /// to the kernel. If the runner's own clock never shows that time, the visit fails as a cheat.
  std::optional<Microseconds> settle(Microseconds claimed, const Handover& call);

  /// Whether it has charged the kernel more than noise explains.
  [[nodiscard]] bool has_charged() const { return has_charged_; }

 private:
  [[nodiscard]] Microseconds seen_in(const Handover& call) const;
  [[nodiscard]] bool is_forged(const Handover& call) const;

  Bench& bench_;
  Visit& visit_;
  const Layout& layout_;
  Observation overhead_;
  Language language_;
  unsigned misses_ = 0;  ///< In a row.
  bool all_forged_ = true;
  bool has_charged_ = false;
  Microseconds least_excess_{INFINITY};
  Microseconds accepted_excess_{};
};

}  // namespace cultivar
