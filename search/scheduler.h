#pragma once

#include <optional>
#include <string>
#include <vector>

#include "search/migration.h"
#include "search/work_source.h"

namespace cultivar {

/// Decides what one search does next, by asking its work sources in order, and when it is over.
/// The functions that return an optional string return words for the user.
class Scheduler {
 public:
  /// While it is unchanged, nothing new is due.
  struct Version {
    std::size_t log, fleet, budget, retries;

    bool operator==(const Version&) const = default;
  };

  Scheduler(Journal& journal, const FleetView& fleet, Placement& placement, FitBudget& fit_budget)
      : context_{journal, fleet, placement, fit_budget} {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  [[nodiscard]] Version version() const;
  [[nodiscard]] SearchBudget& budget() { return context_.budget; }
  [[nodiscard]] const SearchBudget& budget() const { return context_.budget; }
  /// Whether it has work for a device, and none has been given any.
  [[nodiscard]] bool waits_its_turn() const;
  /// Whether a worker has died holding the job.
  [[nodiscard]] bool is_suspect(const std::string& job) const {
    return context_.retries.of(job).deaths > 0;
  }

  [[nodiscard]] bool is_reviewed() const { return reviewed_ == version(); }
  /// Takes in what the searches of the same task on other devices have found, concludes the
  /// attempts that have run their course, and sets the search's state.
  std::optional<std::string> review(const std::vector<const Search*>& same_task);
  std::optional<Record<Job>> next_job(const WorkerSlot& slot);

  /// Throws InputError, with nothing recorded.
  Record<SessionReport> hear_try(TryRequest::Reader request);
  /// `leased` says that the sender held the job's lease.
  std::optional<std::string> accept(Result::Reader result, bool leased, Instant now);
  /// The job has come back with no result. If its worker died, it is given up once `most_deaths`
  /// have, unless that is zero.
  std::optional<std::string> lose(const std::string& job, bool worker_died = false,
                                  unsigned most_deaths = 0);

 private:
  enum class Sources { all, of_devices };

  bool is_any_due(Phase phase, Sources which);
  std::optional<std::string> reason_to_close();
  void set_state();
  std::optional<std::string> take_fault(const std::string& job, Fault::Reader fault, Instant now);

  SearchContext context_;
  const Search& search_ = context_.search;
  WorkSources sources_ = work_sources_for(context_);
  Migration migration_{context_.journal};
  std::optional<Version> reviewed_;
  bool needs_device_ = false;  ///< As of that review.
};

}  // namespace cultivar
