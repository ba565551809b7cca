#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/worker_state.h"
#include "support/lookup.h"

namespace cultivar {

struct Lease {
  WorkerState* worker;
  SearchId search;
  bool proposes;
  Instant since;
  /// Its model, or its class of device. Empty if an earlier broker handed it out.
  std::string served_by;
  bool is_suspect;
  Instant renewed;
  bool listed;  ///< Its worker has named it, so leaving it out means that it is gone.
};

/// A job that is no longer leased, and brought no result.
struct LostJob {
  std::string job;
  SearchId search;
  bool worker_died;
};

/// Which worker holds each job that is out.
class LeaseTable {
 public:
  /// By job.
  [[nodiscard]] const std::map<std::string, Lease>& all() const { return leases_; }
  /// How often a job of this search has been leased or freed.
  [[nodiscard]] std::size_t version(SearchId search) const {
    return at_or_default(versions_, search);
  }

  /// A suspect is a job that has been lost with a worker before.
  void grant(WorkerState& worker, Job::Reader job, bool is_suspect, Instant now);
  /// Renews the leases that the worker's latest offer lists, and adopts those that nobody holds.
  void renew(WorkerState& worker, Instant now);
  /// Empty unless the job was this worker's.
  std::optional<Lease> release(const WorkerState* worker, const std::string& job);
  void lose(const std::string& job, bool worker_died = false);
  void lose_all_renewed_before(Instant time);
  void renew_all(Instant now);
  [[nodiscard]] std::vector<LostJob> take_losses() { return std::exchange(losses_, {}); }

 private:
  void add(const std::string& job, Lease lease);
  void remove(std::map<std::string, Lease>::iterator lease);

  std::map<std::string, Lease> leases_;
  std::map<SearchId, std::size_t> versions_;
  std::vector<LostJob> losses_;
};

}  // namespace cultivar
