#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/search/simulation/cluster.h"

namespace cultivar {

/// A kernel for the simulated device, which takes `base` + kExtra microseconds over it. The device
/// finds a source wrong if it says "wrong", slow beyond a screen if it says "lucky", and wrong only
/// beside a baseline if it says "flaky", or in an audit if it says "shortcut". It is twice as fast
/// on the "small" or the "large" workload if it says so. A "fluke" is fast on the large one until
/// it is spliced with a "small".
std::string simulated_kernel(int base, const std::string& extras = "0",
                             const std::string& more = "");

/// A model's reply that holds this kernel.
std::string reply_with(const std::string& kernel);

/// A simulated cluster with that device, which searches the sample task.
class Simulation final : public SimulatedCluster {
 public:
  static constexpr Seconds kLease{30};

  Simulation();

  /// Each submission's own settings follow these. Most tests script useless replies on purpose.
  std::vector<std::string> usual_settings{"search.useless_replies=0", "search.fruitless_drafts=0",
                                          "search.bound_margin=0", "model.max_tokens=32000"};

  /// The sample task. The search has a model if `model` is set.
  void submit(const std::vector<std::string>& starts, const std::vector<std::string>& settings = {},
              const std::function<void(Submission::Builder)>& more = {});

  /// Its canary takes so long, or fails if that is NaN.
  void read_canary(const std::string& worker, double latency_us);

  /// Does jobs in the order given until `done`, or no search is running.
  void run_until(const std::function<bool()>& done = [] { return false; });

  [[nodiscard]] State state(SearchId id = 1) const { return search(id).standing->getState(); }
  [[nodiscard]] bool is_running() const;
  /// The operator of each question so far.
  [[nodiscard]] std::vector<Operator> questions() const;
  [[nodiscard]] std::string log_bytes() const;

 private:
  std::uint64_t readings_ = 0;
};

}  // namespace cultivar
