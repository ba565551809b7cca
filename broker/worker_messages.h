#pragma once

#include <string>

#include "broker/actions.h"
#include "broker/dispatcher.h"
#include "broker/metrics/job_meter.h"

namespace cultivar {

/// Takes in what workers send: heartbeats, canary readings and results. It decides whether a fault
/// is the worker's or the job's.
class WorkerMessages {
 public:
  /// A job is given up once `most_deaths` workers have died holding it, unless that is zero.
  WorkerMessages(FleetState& fleet, SearchTable& searches, Dispatcher& dispatcher,
                 AdhocChecks& adhoc_checks, Actions& actions, unsigned most_deaths)
      : fleet_{fleet},
        searches_{searches},
        dispatcher_{dispatcher},
        adhoc_checks_{adhoc_checks},
        actions_{actions},
        most_deaths_{most_deaths} {}

  void hear_offer(const std::string& peer, Offer::Reader offer, Instant now);
  void hear_result(const std::string& peer, Result::Reader result, Instant now);
  /// Tells each search of its jobs that are no longer leased, and brought no result.
  void take_losses();

  [[nodiscard]] const JobMeter& meter() const { return meter_; }

 private:
  void hear_canary(const std::string& peer, const WorkerState& worker);
  void weigh_result(const std::string& peer, LiveSearch& live, Result::Reader result, bool leased,
                    Instant now);
  /// Whether the fault is put down to its worker alone.
  bool is_workers_own(const std::string& peer, const Search& search, Result::Reader result,
                      Instant now);

  FleetState& fleet_;
  SearchTable& searches_;
  Dispatcher& dispatcher_;
  AdhocChecks& adhoc_checks_;
  Actions& actions_;
  unsigned most_deaths_;
  JobMeter meter_;
};

}  // namespace cultivar
