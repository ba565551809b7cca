#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "protocol/socket.h"
#include "workers/canary_watch.h"
#include "workers/meter.h"
#include "workers/thread_pool.h"
#include "workers/worker_resources.h"

namespace cultivar {

struct WorkerOptions {
  Seconds drain{0};   ///< How long it may go on with its jobs once it is told to stop.
  Seconds canary{0};  ///< Between readings. Zero: never.
  /// Not for a search's only device, whose faults should end that search rather than stall it.
  bool reads_canary_after_fault = false;
  bool is_verbose = false;
};

/// Takes jobs from a broker, and keeps each result until the broker has stored it.
/// It outlasts the broker's restarts, and joins one that starts later.
class Worker {
 public:
  Worker(const Endpoint& broker, WorkerResources resources, WorkerOptions options);

  /// Serves until `should_stop`, drains, then gives back its unfinished jobs. Call once.
  void run(const std::function<bool()>& should_stop);

  /// Whether a broker answers, and it is not draining. Any thread.
  [[nodiscard]] bool is_ready() const { return is_ready_; }
  /// Whether its last judge was, and no new one has answered yet. Any thread.
  [[nodiscard]] bool is_stuck() const {
    return resources_.evaluator && resources_.evaluator->is_stuck();
  }
  /// Adds its metrics. `seat` tells it from the others of its process. Any thread.
  void measure(MetricsPage& page, unsigned seat) const;

 private:
  struct Held {
    Record<Job> job;
    bool started = false;  ///< It is not while its task is being fetched.
  };
  struct Done {
    Record<Result> result;
    Instant ended;
  };
  struct Unacknowledged {
    Record<Result> result;
    std::optional<Instant> sent;
  };

  void serve_a_moment();
  void hear(FromBroker::Reader message);
  void take_job(Job::Reader job);
  void start_jobs();
  /// On a pool's thread. Whatever goes wrong, there is a result.
  [[nodiscard]] Record<Result> perform(Task::Reader task, Job::Reader job,
                                       const std::stop_token& stop) const;
  void collect_results();
  void send_results();
  void beat();
  bool send(const std::function<void(ToBroker::Builder)>& fill);

  Endpoint broker_;
  WorkerResources resources_;
  WorkerOptions options_;
  Socket socket_;

  std::map<std::string, Held> held_;
  std::map<std::string, Unacknowledged> results_;
  std::map<std::string, Record<Task>> tasks_;  ///< By hash.
  Seconds beat_interval_{1};
  Instant next_beat_;
  Instant heard_ = now();
  std::string refusal_;  ///< The latest that it has told of.
  bool worried_ = false;
  bool doubted_ = false;
  bool draining_ = false;
  std::atomic<bool> is_ready_{false};
  std::atomic<bool> has_reading_{false};  ///< That the broker has not been told of.

  std::mutex mutex_;
  std::vector<Done> finished_;  ///< The pools' threads touch only this and the meter.
  WorkerMeter meter_;

  std::optional<CanaryWatch> canary_;
  std::optional<ThreadPool> evaluating_;
  std::optional<ThreadPool> proposing_;
};

}  // namespace cultivar
