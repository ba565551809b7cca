#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "protocol/socket.h"
#include "workers/equipment.h"
#include "workers/pool.h"

namespace cultivar {

/// Takes jobs from a broker, and keeps each result until the broker has stored it.
/// It outlasts the broker's restarts, and joins one that starts later.
class Worker {
 public:
  Worker(const Endpoint& broker, Equipment equipment);

  /// Serves until `should_stop`, then gives back its unfinished jobs. Call once.
  void run(const std::function<bool()>& should_stop);

 private:
  struct Held {
    Record<Job> job;
    bool started = false;  ///< It is not while its task is being fetched.
  };
  struct Unacknowledged {
    Record<Result> result;
    std::optional<Instant> sent;
  };

  void hear(FromBroker::Reader message);
  void start_jobs();
  void send_results();
  void beat();
  bool send(const std::function<void(ToBroker::Builder)>& fill);

  Endpoint broker_;
  Equipment equipment_;
  Socket socket_;

  std::map<std::string, Held> held_;
  std::map<std::string, Unacknowledged> results_;
  std::map<std::string, Record<Task>> tasks_;  ///< By hash.
  Seconds beat_interval_{1};
  Instant next_beat_;
  Instant heard_ = now();
  bool worried_ = false;

  std::mutex mutex_;
  std::vector<Record<Result>> finished_;  ///< The one thing that the pools' threads touch.

  std::optional<Pool> evaluating_;
  std::optional<Pool> proposing_;
};

}  // namespace cultivar
