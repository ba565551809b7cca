#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/errands.h"
#include "broker/planner.h"

namespace cultivar {

/// Decides which search each free slot goes to. Searches get the devices' time, and the models'
/// calls, in proportion to their weights.
///
/// A judge takes long to prepare a task, so a device stays with one search for a stint. Searches
/// are opened in turn, and that takes at most half of the time while those that are open have work.
class Dispatcher {
 public:
  using Send = std::function<void(const std::string& peer, Job::Reader job)>;

  Dispatcher(const Population& population, std::deque<Planner>& planners, Roster& roster,
             const Errands& errands)
      : population_{population}, planners_{planners}, roster_{roster}, errands_{errands} {}

  /// Tells each planner its budgets, as things stand.
  void share_out();
  void dispatch(Instant now, const Send& send);

  /// Corrects what the search was charged for a job, by how long it took.
  void note_cost(const Roster::Worker& worker, SearchId search, Seconds taken);
  void forget_departed();

 private:
  /// The turns at one kind of worker. The search with the lowest is next.
  struct Rota {
    double present = 0;
    double opening_lead = 0;  ///< How much longer it has spent opening searches than on open ones.
    std::vector<double> turns;
    std::vector<std::size_t> dry_at;  ///< A planner's stirs when it last had nothing.
    std::optional<std::set<std::pair<double, SearchId>>> queue;  ///< During one dispatch.
  };
  struct Stint {
    SearchId search;
    unsigned jobs_left;
  };

  void fill_slots(bool proposes, Instant now, const Send& send);
  std::optional<Record<Job>> evaluation_for(const std::string& peer, const Roster::Worker& worker,
                                            Instant now);
  std::optional<Record<Job>> next_in_turn(Rota& rota, const Roster::Worker& worker, bool proposes,
                                          Instant now, bool opens_any = true);
  std::optional<Record<Job>> ask(SearchId id, const Roster::Worker& worker, bool proposes,
                                 Instant now);
  Rota& rota_of(const std::string& kind);
  void charge(Rota& rota, SearchId id, double cost);
  [[nodiscard]] double job_seconds(SearchId id) const;
  [[nodiscard]] unsigned stint_length(SearchId id, const Roster::Worker& worker) const;

  const Population& population_;
  std::deque<Planner>& planners_;
  Roster& roster_;
  const Errands& errands_;
  std::map<std::string, Rota> rotas_;
  std::map<std::string, Stint> stints_;  ///< By peer.
  std::map<SearchId, double> job_seconds_;
  std::size_t given_since_sharing_ = 0;
};

}  // namespace cultivar
