#pragma once

#include <memory>
#include <optional>
#include <string>

#include "search/scheduler.h"

namespace cultivar {

/// One search in a running broker, and what users and workers can do to it as a whole.
class LiveSearch {
 public:
  LiveSearch(Ledger& ledger, SearchId id, const FleetView& fleet, FitBudget& fit_budget);
  LiveSearch(const LiveSearch&) = delete;
  LiveSearch& operator=(const LiveSearch&) = delete;

  [[nodiscard]] const Search& search() const { return journal_.search(); }
  [[nodiscard]] Journal& journal() { return journal_; }
  [[nodiscard]] double seconds() const { return journal_.seconds(); }
  [[nodiscard]] Placement& placement() { return placement_; }
  /// A search that is resumed gets a new one.
  [[nodiscard]] Scheduler& scheduler() { return *scheduler_; }
  [[nodiscard]] const Scheduler& scheduler() const { return *scheduler_; }

  /// Takes a checked submission's plan and kernels, forgets past faults and sets the search going.
  void adopt(Submission::Reader submission);
  /// These two throw InputError, with nothing recorded.
  void steer(Steering::Reader steering);
  void control(Control::Reader control);
  void stop(const std::string& reason);
  /// Takes back what a worker has measured, and returns words for the user.
  std::optional<std::string> withdraw(Withdrawal::Reader withdrawal);
  /// Its clock stands still unless it is running, or waits for its pool's dollars.
  void pass_time(Seconds elapsed);

 private:
  void renew_scheduler();
  void set_going();

  Journal journal_;
  const FleetView& fleet_;
  FitBudget& fit_budget_;
  Placement placement_{journal_, fleet_};
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace cultivar
