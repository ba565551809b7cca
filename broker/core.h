#pragma once

#include <random>
#include <string>

#include "broker/worker_messages.h"

namespace cultivar {

/// The broker's decisions: events and time in, actions out. It does no I/O and reads no clock, so
/// the same population, seed and events always give the same actions. Broker thread only.
class Core {
 public:
  Core(Population population, BrokerSettings::Reader settings, std::uint64_t seed);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  [[nodiscard]] const Population& population() const { return ledger_.population(); }
  [[nodiscard]] Record<Overview> overview() const;
  /// As the log would give it, with the search's clock up to date.
  [[nodiscard]] Record<Summary> summary(SearchId id) const;
  /// Adds the metrics of the searches and the fleet. Its cost does not grow with a search.
  void measure(MetricsPage& page, Instant now) const;
  /// Null if no search has that task.
  [[nodiscard]] const Record<Task>* task_with_hash(const std::string& hash) const;

  /// Takes any validated message but those that only use the store, and answers it with the next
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

  /// The broker is about to end. Results are still recorded, but the order in which its workers
  /// leave changes no search's state.
  void close() { fleet_.close(); }
  [[nodiscard]] bool has_worker(std::string_view name) const;

  /// Counts time that went by before it was submitted against its deadline.
  void spend_time(SearchId id, Seconds elapsed) { searches_.at(id).journal().pass_time(elapsed); }

  /// The broker has heard nothing since it last settled, through no worker's fault. That time
  /// counts against no lease and no budget.
  void excuse(Instant now);

  /// Moves the clocks on, hands out work, and returns all that has been decided since last time.
  /// `busy` is how much of that time the broker did not spend waiting for messages.
  [[nodiscard]] Actions settle(Instant now, Seconds busy = {});

 private:
  void hear_adhoc_check(const std::string& peer, AdhocCheck::Reader check);

  Ledger ledger_;
  FleetState fleet_;
  SearchTable searches_{ledger_, fleet_};
  AdhocChecks adhoc_checks_;
  Dispatcher dispatcher_{ledger_.population(), searches_.all(), fleet_, adhoc_checks_};
  Actions actions_;
  WorkerMessages from_workers_;
  std::mt19937_64 random_;
  std::optional<Instant> settled_;
  Instant ticked_;
};

}  // namespace cultivar
