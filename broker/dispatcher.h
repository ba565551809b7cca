#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/actions.h"
#include "broker/adhoc_checks.h"
#include "broker/fleet_state.h"
#include "broker/search_table.h"

namespace cultivar {

/// Decides which search each free slot goes to. Searches get the devices' time, and the models'
/// calls, in proportion to their weights.
///
/// A judge takes long to prepare a task, so a device stays with one search for a time slice.
/// Only first verdicts, titles, profiles and the trials before a first title interrupt that.
/// Searches are opened in turn, and that takes at most half of the time while those that are open
/// have work.
class Dispatcher {
 public:
  Dispatcher(const Population& population, std::deque<LiveSearch>& searches, FleetState& fleet,
             const AdhocChecks& adhoc_checks)
      : population_{population}, searches_{searches}, fleet_{fleet}, adhoc_checks_{adhoc_checks} {}

  /// Tells each search its budgets, as things stand.
  void share_out();
  void dispatch(Instant now, Actions& actions);

  /// Corrects what the search was charged for a job, by how long it took.
  void note_cost(const WorkerState& worker, SearchId search, Seconds taken);
  void forget_departed();

 private:
  enum class Demand { model_call, urgent_evaluation, evaluation };

  /// The turns at one kind of worker. The search with the lowest is next.
  struct FairQueue {
    double present = 0;
    double opening_lead = 0;  ///< How much longer it has spent opening searches than on open ones.
    std::vector<double> turns;
    std::vector<std::optional<Scheduler::Version>> dry_at;  ///< When a search last had nothing.
    std::optional<std::set<std::pair<double, SearchId>>> order;  ///< During one dispatch.
  };
  struct TimeSlice {
    SearchId search;
    unsigned jobs_left;
  };

  void fill_slots(bool proposes, Instant now, Actions& actions);
  std::optional<Record<Job>> evaluation_for(const std::string& peer, const WorkerState& worker,
                                            Instant now);
  std::optional<Record<Job>> urgent_evaluation_for(const WorkerState& worker, Instant now);
  std::optional<Record<Job>> next_in_turn(FairQueue& queue, const WorkerState& worker,
                                          Demand demand, Instant now, bool opens_any = true);
  std::optional<Record<Job>> ask(SearchId id, const WorkerState& worker, Demand demand,
                                 Instant now);
  FairQueue& queue_of(const std::string& kind);
  void charge(FairQueue& queue, SearchId id, double cost);
  [[nodiscard]] double job_seconds(SearchId id) const;
  [[nodiscard]] unsigned slice_length(SearchId id, const WorkerState& worker) const;

  const Population& population_;
  std::deque<LiveSearch>& searches_;
  FleetState& fleet_;
  const AdhocChecks& adhoc_checks_;
  std::map<std::string, FairQueue> queues_;
  std::map<std::string, TimeSlice> slices_;  ///< By peer.
  std::map<SearchId, double> job_seconds_;
  std::size_t given_since_sharing_ = 0;
};

}  // namespace cultivar
