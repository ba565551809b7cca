#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "broker/lease_table.h"

namespace cultivar {

/// The workers, and the jobs that they hold. None of it is stored: after a restart, the workers'
/// heartbeats build it again.
class WorkerRegistry {
 public:
  struct Totals {
    std::uint64_t expired_leases = 0;
    std::uint64_t lost_workers = 0;  ///< Those that fell silent.
    std::uint64_t stuck_judges = 0;
  };

  WorkerRegistry(Seconds lease, LeaseTable& leases) : lease_{lease}, leases_{leases} {}

  /// By the name that their socket has.
  [[nodiscard]] const std::map<std::string, WorkerState>& workers() const { return workers_; }
  [[nodiscard]] WorkerState* find(const std::string& peer);
  [[nodiscard]] const Totals& totals() const { return totals_; }
  /// Whether what the workers offer has changed since this was last asked.
  bool take_change() { return std::exchange(has_changed_, false); }

  /// Takes in a heartbeat. Throws InputError if another worker has that name.
  const WorkerState& hear(const std::string& peer, Offer::Reader offer, Instant now);
  /// Weighs the new reading in its offer, and says whether that benches it. With no peers, it is
  /// held to `logged_us`, unless that is NaN.
  bool read_canary(const std::string& peer, double logged_us);
  void dismiss(const std::string& peer, bool died = false);

  /// Keeps such jobs of the search from that worker, unless no other could take them or `most` have
  /// been passed over already. Says which it did.
  bool pass_over(const std::string& peer, const Search& search, bool proposes, Instant until,
                 std::size_t most);
  /// Lets every worker try again where none is left that has not failed.
  void give_second_chances(const Search& search);
  void forget_unfitness(SearchId search);

  /// Frees the jobs whose leases have run out, and returns the names of workers that fell silent.
  std::vector<std::string> expire(Instant now);
  /// The broker has not been listening, so nobody's silence counts.
  void excuse(Instant now);

 private:
  [[nodiscard]] bool has_fit_worker(const Search& search, bool proposes,
                                    const WorkerState* besides) const;

  Seconds lease_;
  LeaseTable& leases_;
  std::map<std::string, WorkerState> workers_;
  Totals totals_;
  bool has_changed_ = false;
};

}  // namespace cultivar
