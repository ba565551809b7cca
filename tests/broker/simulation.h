#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/core.h"

namespace cultivar {

/// A kernel for the simulated device, which takes `base` + kExtra microseconds over it. The device
/// finds a source wrong if it says "wrong", slow beyond a screen if it says "lucky", and wrong only
/// beside a baseline if it says "flaky", or in an audit if it says "shortcut". It is twice as fast
/// on the "small" or the "large" workload if it says so. A "fluke" is fast on the large one until
/// it is spliced with a "small".
std::string simulated_kernel(int base, const std::string& extras = "0",
                             const std::string& more = "");

/// The reply that stands for a provider's refusal.
constexpr const char* kRefusal = "the prompt is too long";

/// A model's reply that holds this kernel.
std::string reply_with(const std::string& kernel);

/// The real core, with its log in memory, pretend workers and a clock that moves only when told.
class Simulation final : public Archive {
 public:
  struct Delivery {
    std::string worker;
    Record<Job> job;
  };

  static constexpr Seconds kLease{30};

  Simulation() { restart_broker(); }

  /// Gives the reply to a propose job, or nothing to defer it.
  std::function<std::optional<std::string>(ProposeJob::Reader)> model;

  /// Each submission's own settings follow these. Most tests script useless replies on purpose.
  std::vector<std::string> usual_settings{"search.useless_replies=0", "search.fruitless_drafts=0",
                                          "search.bound_margin=0", "model.max_tokens=32000"};

  /// Changes each evaluation before it is delivered.
  std::function<void(Evaluation::Builder)> meddle;
  /// Whether the broker dies with its next decisions unstored and unsent.
  bool crashes_before_storing = false;

  /// The sample task. The search has a model if `model` is set.
  void submit(const std::vector<std::string>& starts, const std::vector<std::string>& settings = {},
              const std::function<void(Submission::Builder)>& more = {});

  void join(const std::string& worker, unsigned slots = 1, const std::string& device_class = "sim",
            const std::vector<std::string>& models = {"sim", "spare", "fim:sim"});
  /// Changes what it offers from its next heartbeat on.
  void change(const std::string& worker, const std::function<void(Offer::Builder)>& how);
  /// Its canary takes so long, or fails if that is NaN.
  void read_canary(const std::string& worker, double latency_us);
  /// The worker falls silent, and never does the jobs that it holds.
  void kill(const std::string& worker);
  /// The new core knows only the log.
  void restart_broker();

  /// Heartbeats, then lets the core settle.
  void advance(Seconds elapsed);
  void tell(const std::string& peer, const std::function<void(ToBroker::Builder)>& fill);
  Delivery take_job();
  [[nodiscard]] Record<Result> perform(const Delivery& delivery) const;
  void deliver(const std::string& worker, const Record<Result>& result);

  /// Does jobs in the order given until `done`, or no search is running.
  void run_until(const std::function<bool()>& done = [] { return false; });

  [[nodiscard]] Core& core() { return *core_; }
  [[nodiscard]] const Search& search(SearchId id = 1) const {
    return core_->population().search(id);
  }
  [[nodiscard]] State state(SearchId id = 1) const { return search(id).standing->getState(); }
  [[nodiscard]] Instant clock() const { return now_; }
  [[nodiscard]] bool is_running() const;
  [[nodiscard]] const std::vector<Record<Entry>>& log() const { return log_; }
  /// The operator of each question so far.
  [[nodiscard]] std::vector<Operator> questions() const;
  [[nodiscard]] std::string log_bytes() const;

  std::deque<Delivery> jobs;
  std::vector<std::string> acknowledged;
  std::vector<std::string> notes;
  std::vector<Record<Result>> adhoc_checks;
  Record<SessionReport> session;  ///< The latest.

 private:
  std::vector<Record<Entry>> entries(std::uint64_t from) override;
  std::string blob(const std::string& hash) override { return blobs_.at(hash); }

  std::vector<Record<Entry>> log_;
  std::map<std::string, std::string> blobs_;
  std::map<std::string, Record<Offer>> workers_;
  std::optional<Core> core_;
  Instant now_;
  std::uint64_t readings_ = 0;
};

}  // namespace cultivar
