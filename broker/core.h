#pragma once

#include <deque>
#include <random>
#include <string>
#include <vector>

#include "broker/errands.h"
#include "broker/planner.h"

namespace cultivar {

/// What the core wants done, in this order: no message may go out before the batch is stored.
struct Actions {
  struct Message {
    std::string peer;
    Record<FromBroker> body;
  };

  Batch batch;
  std::vector<Message> messages;
  std::vector<std::string> notes;  ///< For the user.
};

/// The broker's decisions: events and time in, actions out. It does no I/O and reads no clock, so
/// the same population, seed and events always give the same actions. Broker thread only.
class Core {
 public:
  Core(Population population, Seconds lease, std::uint64_t seed);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  [[nodiscard]] const Population& population() const { return ledger_.population(); }
  [[nodiscard]] Record<Fleet> fleet() const { return roster_.describe(); }
  /// As the log would give it, with the search's clock up to date.
  [[nodiscard]] Record<Summary> summary(SearchId id) const;

  void hear_offer(const std::string& peer, Offer::Reader offer, Instant now);
  /// Records each job's result once, however often and from whomever it arrives.
  void hear_result(const std::string& peer, Result::Reader result, Instant now);
  void hear_goodbye(const std::string& peer);
  /// The peer gets the result once a worker has it. Throws InputError.
  void hear_errand(const std::string& peer, Errand::Reader errand);

  /// Opens a search, or resumes the one that this task already has. Throws InputError.
  SearchId submit(Submission::Reader submission);
  /// Throws InputError.
  void steer(Steering::Reader steering);
  /// The search then rests until it is submitted again.
  void stop(SearchId id, const std::string& reason);

  /// Moves the clocks on, hands out work, and returns all that has been decided since last time.
  [[nodiscard]] Actions settle(Instant now);

 private:
  Planner& planner_of(SearchId id);
  void pass_time(Instant now);
  void share_out();
  void dispatch(Instant now);
  bool give_job(const std::string& peer, const Roster::Worker& worker, Instant now);
  std::optional<Record<Job>> job_from(Planner& planner, const Roster::Worker& worker, Instant now);
  void send(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill);

  Ledger ledger_;
  Roster roster_;
  std::deque<Planner> planners_;  ///< One for each search, in order.
  std::mt19937_64 random_;
  std::optional<Instant> settled_;
  Errands errands_;
  std::vector<double> turns_;  ///< The search with the lowest is offered the next free slot first.
  double present_turn_ = 0;
  Actions actions_;
};

}  // namespace cultivar
