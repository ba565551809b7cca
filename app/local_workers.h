#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <list>
#include <vector>

#include "workers/worker.h"

namespace cultivar {

/// Workers, each on a thread of its own. Destruction stops them all, and waits.
class LocalWorkers {
 public:
  LocalWorkers(const Endpoint& broker, std::vector<WorkerResources> resources,
               WorkerOptions worker_options = {}) {
    for (WorkerResources& each : resources)
      workers_.emplace_back(broker, std::move(each), worker_options);
    for (Worker& worker : workers_) {
      ended_.push_back(std::async(
          std::launch::async, [this, &worker] { worker.run([this] { return stop_.load(); }); }));
    }
  }
  LocalWorkers(const LocalWorkers&) = delete;
  LocalWorkers& operator=(const LocalWorkers&) = delete;
  ~LocalWorkers() { stop_ = true; }

  [[nodiscard]] bool are_ready() const { return std::ranges::all_of(workers_, &Worker::is_ready); }
  [[nodiscard]] bool any_stuck() const { return std::ranges::any_of(workers_, &Worker::is_stuck); }

  void measure(MetricsPage& page) const {
    for (unsigned seat = 0; const Worker& worker : workers_) worker.measure(page, seat++);
  }

  /// Throws what a worker threw, if one has died.
  void check() {
    for (std::future<void>& ended : ended_) {
      if (ended.wait_for(Seconds{0}) == std::future_status::ready) ended.get();
    }
  }

 private:
  std::list<Worker> workers_;
  std::atomic<bool> stop_{false};
  std::vector<std::future<void>> ended_;
};

}  // namespace cultivar
