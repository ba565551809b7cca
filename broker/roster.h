#pragma once

#include <map>
#include <string>
#include <vector>

#include "population/search.h"
#include "protocol/report.capnp.h"
#include "protocol/wire.capnp.h"
#include "support/clock.h"

namespace cultivar {

/// The workers, and the jobs that they hold. None of it is stored: after a restart, the workers'
/// heartbeats build it again.
class Roster {
 public:
  struct Worker {
    Record<Offer> offer;
    Instant heard;
    unsigned evaluating = 0;
    unsigned proposing = 0;

    [[nodiscard]] bool can_evaluate() const { return evaluating < offer->getEvaluateSlots(); }
    [[nodiscard]] bool can_propose() const { return proposing < offer->getProposeSlots(); }
  };

  explicit Roster(Seconds lease) : lease_{lease} {}

  [[nodiscard]] Seconds lease() const { return lease_; }
  /// By the name that their socket has.
  [[nodiscard]] const std::map<std::string, Worker>& workers() const { return workers_; }
  [[nodiscard]] bool is_leased(const std::string& job) const { return leases_.contains(job); }
  [[nodiscard]] std::vector<std::string> jobs_of(SearchId search) const;
  [[nodiscard]] Record<Fleet> describe() const;

  /// Renews the leases that the worker lists, and adopts those that nobody holds.
  void hear(const std::string& peer, Offer::Reader offer, Instant now);
  void grant(const std::string& peer, Job::Reader job, Instant now);
  /// Says whether the job was this worker's.
  bool release(const std::string& peer, const std::string& job);
  void dismiss(const std::string& peer);

  /// Frees the jobs whose leases have run out, and returns the names of workers that fell silent.
  std::vector<std::string> expire(Instant now);

 private:
  struct Lease {
    std::string peer;
    SearchId search;
    bool proposes;
    Instant renewed;
    bool listed;  ///< Its worker has named it, so leaving it out means that it is gone.
  };

  void add(const std::string& job, Lease lease);
  template <typename Unwanted>
  std::size_t drop(const Unwanted& unwanted);

  Seconds lease_;
  std::map<std::string, Worker> workers_;
  std::map<std::string, Lease> leases_;
  std::uint64_t expired_ = 0;
};

/// Whether the device may measure for the search. "h100" admits "h100-80gb-hbm3".
bool suits(Device::Reader device, const Search& search);

}  // namespace cultivar
