#pragma once

#include <cmath>
#include <map>
#include <mutex>
#include <string>

#include "monitoring/metrics.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// What one worker is doing, and has done since it started. Any thread.
class WorkerMeter {
 public:
  void note_start(Job::Reader job);
  void note_end(Job::Reader job, Result::Reader result);
  void note_heartbeat(Canary::Reader canary, std::size_t unacknowledged);

  void measure(MetricsPage& page) const;

 private:
  struct Jobs {
    std::map<std::string, Instant> running;  ///< Since when, by id.
    std::uint64_t done = 0;
    std::uint64_t faults = 0;
  };

  mutable std::mutex mutex_;
  Jobs evaluations_;
  Jobs proposals_;
  double busy_seconds_ = 0;
  double canary_us_ = NAN;
  std::size_t unacknowledged_ = 0;
};

}  // namespace cultivar
