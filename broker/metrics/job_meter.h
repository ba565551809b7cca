#pragma once

#include <map>
#include <string>

#include "broker/fleet_state.h"
#include "monitoring/metrics.h"

namespace cultivar {

/// How long jobs have taken, and how they have failed, since this broker started.
class JobMeter {
 public:
  void note(const Lease& lease, Result::Reader result, Instant now);

  /// What the fleet offers is shown from zero, so that its first error is seen as a rise.
  void measure(MetricsPage& page, const FleetState& fleet) const;

 private:
  struct Jobs {
    Durations durations;
    std::map<std::string_view, std::uint64_t> errors;  ///< By cause.
  };

  std::map<std::string, Jobs> by_model_;
  std::map<std::string, Jobs> by_device_;
};

}  // namespace cultivar
