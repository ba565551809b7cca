#pragma once

#include <deque>
#include <random>
#include <string>
#include <vector>

#include "broker/dispatcher.h"
#include "broker/job_meter.h"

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
  Core(Population population, BrokerSettings::Reader settings, std::uint64_t seed);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  [[nodiscard]] const Population& population() const { return ledger_.population(); }
  [[nodiscard]] Record<Fleet> fleet(bool with_members) const {
    return roster_.describe(with_members);
  }
  /// As the log would give it, with the search's clock up to date.
  [[nodiscard]] Record<Summary> summary(SearchId id) const;
  /// Adds the metrics of the searches and the fleet. Its cost does not grow with a search.
  void measure(MetricsPage& page, Instant now) const;
  /// Null if no search has that task.
  [[nodiscard]] const Record<Task>* task_with_hash(const std::string& hash) const;

  /// Takes any vetted message but those that only use the store, and answers it with the next
  /// actions. A result is recorded once, however often and from whomever it arrives.
  /// Throws InputError, with nothing recorded.
  void hear(const std::string& peer, ToBroker::Reader message, Instant now);

  /// Opens a search, or resumes the one that this task already has. Throws InputError.
  SearchId submit(Submission::Reader submission);
  /// These two throw InputError.
  void steer(Steering::Reader steering);
  void control(Control::Reader control);
  /// The search then rests until it is resumed.
  void stop(SearchId id, const std::string& reason);

  /// Counts time that went by before it was submitted against its deadline.
  void spend_time(SearchId id, Seconds elapsed) { planner_of(id).spend_time(elapsed); }

  /// The broker has heard nothing since it last settled, through no worker's fault. That time
  /// counts against no lease and no budget.
  void excuse(Instant now);

  /// Moves the clocks on, hands out work, and returns all that has been decided since last time.
  /// `busy` is how much of that time the broker did not spend waiting for messages.
  [[nodiscard]] Actions settle(Instant now, Seconds busy = {});

 private:
  Planner& planner_of(SearchId id);
  void describe(Overview::Builder overview) const;
  void find_kin();
  void hear_offer(const std::string& peer, Offer::Reader offer, Instant now);
  void hear_canary(const std::string& peer, const Roster::Worker& worker);
  void hear_result(const std::string& peer, Result::Reader result, Instant now);
  void weigh_result(const std::string& peer, Result::Reader result, bool leased, Instant now);
  /// Whether the fault is put down to its worker alone.
  bool is_workers_own(const std::string& peer, const Search& search, Result::Reader result,
                      Instant now);
  void hear_errand(const std::string& peer, Errand::Reader errand);
  void take_losses();
  void tell(std::optional<std::string> news);
  void send(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill);

  Ledger ledger_;
  Roster roster_;
  unsigned most_deaths_;
  Effort effort_;
  JobMeter meter_;
  std::deque<Planner> planners_;                           ///< One for each search, in order.
  std::map<std::string, std::vector<const Search*>> kin_;  ///< By their task's hash.
  Errands errands_;
  Dispatcher dispatcher_{ledger_.population(), planners_, roster_, errands_};
  std::mt19937_64 random_;
  std::optional<Instant> settled_;
  Instant ticked_;
  Actions actions_;
};

}  // namespace cultivar
