#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/vitals.h"
#include "population/search.h"
#include "protocol/report.capnp.h"
#include "support/clock.h"

namespace cultivar {

/// The workers, and the jobs that they hold. None of it is stored: after a restart, the workers'
/// heartbeats build it again.
class Roster {
 public:
  struct Worker {
    Record<Offer> offer;
    std::string device;  ///< Equal for those whose times can be compared.
    std::vector<std::string> models;
    Instant heard;
    Vitals vitals;
    std::set<std::string> jobs;
    unsigned evaluating = 0;
    unsigned proposing = 0;
    unsigned suspects = 0;
    /// Until when it gets no propose job, or no evaluate job, of a search that it has failed.
    std::map<std::pair<SearchId, bool>, Instant> unfit_for;

    [[nodiscard]] bool measures() const;
    [[nodiscard]] WorkerReport::Health health() const;
    [[nodiscard]] bool is_unfit(SearchId search, bool proposes) const {
      return unfit_for.contains({search, proposes});
    }
    [[nodiscard]] bool can_evaluate() const {
      return evaluating < offer->getEvaluateSlots() && measures();
    }
    [[nodiscard]] bool can_propose() const {
      return proposing < offer->getProposeSlots() && !offer->getDraining();
    }
  };

  /// The workers that have one class of device and one fingerprint.
  struct Group {
    Record<Device> device;
    unsigned measuring = 0;
    unsigned doubted = 0;
  };

  struct Lease {
    Worker* worker;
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
  struct Loss {
    std::string job;
    SearchId search;
    bool worker_died;
  };

  explicit Roster(Seconds lease) : lease_{lease} {}

  [[nodiscard]] Seconds lease() const { return lease_; }
  /// How long it takes to hear from every worker that is there.
  [[nodiscard]] Seconds roll_call() const { return std::min(lease_, Seconds{3}); }
  /// By the name that their socket has.
  [[nodiscard]] const std::map<std::string, Worker>& workers() const { return workers_; }
  [[nodiscard]] const Worker* find(const std::string& peer) const;
  [[nodiscard]] bool is_leased(const std::string& job) const { return leases_.contains(job); }
  [[nodiscard]] bool leases_any(const std::string& job_prefix) const;
  /// By job.
  [[nodiscard]] const std::map<std::string, Lease>& leases() const { return leases_; }
  [[nodiscard]] std::uint64_t expired_leases() const { return expired_; }
  /// How many have fallen silent.
  [[nodiscard]] std::uint64_t lost_workers() const { return lost_workers_; }
  [[nodiscard]] std::uint64_t stuck_judges() const { return stuck_judges_; }
  [[nodiscard]] Record<Fleet> describe(bool with_members) const;

  /// Brings the next three up to date, and says whether the fleet has changed.
  bool take_census();
  [[nodiscard]] const std::map<std::string, Group>& groups() const { return groups_; }
  /// All that suit the search, as one.
  [[nodiscard]] Group devices_for(const Search& search) const;
  /// Those on offer, with commas between.
  [[nodiscard]] std::string classes() const;
  [[nodiscard]] bool offers(const std::string& model) const { return models_.contains(model); }

  /// Renews the leases that the worker lists, and adopts those that nobody holds.
  const Worker& hear(const std::string& peer, Offer::Reader offer, Instant now);
  /// Weighs the new reading in its offer, and says whether that benches it.
  bool read_canary(const std::string& peer);
  /// A suspect is a job that has been lost with a worker before.
  void grant(const std::string& peer, Job::Reader job, bool is_suspect, Instant now);
  /// Empty unless the job was this worker's.
  std::optional<Lease> release(const std::string& peer, const std::string& job);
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
  [[nodiscard]] std::vector<Loss> take_losses() { return std::exchange(losses_, {}); }

 private:
  [[nodiscard]] bool has_fit_worker(const Search& search, bool proposes,
                                    const Worker* besides) const;
  void add(const std::string& job, Lease lease);
  void remove(std::map<std::string, Lease>::iterator lease);
  void lose(const std::string& job, bool worker_died = false);

  Seconds lease_;
  std::map<std::string, Worker> workers_;
  std::map<std::string, Lease> leases_;
  std::vector<Loss> losses_;
  std::uint64_t expired_ = 0;
  std::uint64_t lost_workers_ = 0;
  std::uint64_t stuck_judges_ = 0;
  std::map<std::string, Group> groups_;
  std::set<std::string> models_;
  bool has_changed_ = false;
};

/// Whether the device may measure for the search. Until one has, "h100" admits "h100-80gb-hbm3".
bool suits(Device::Reader device, const Search& search);
/// The same, whatever its fingerprint.
bool is_of_class(Device::Reader device, const Search& search);

}  // namespace cultivar
