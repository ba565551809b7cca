#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/core.h"

namespace cultivar {

/// The reply that stands for a provider's refusal.
constexpr const char* kRefusal = "the prompt is too long";

/// The real core, with its log in memory, pretend workers and a clock that moves only when told.
class SimulatedCluster : public Archive {
 public:
  struct Delivery {
    std::string worker;
    Record<Job> job;
  };

  SimulatedCluster() { restart_broker(); }

  /// Gives the reply to a propose job, or nothing to defer it.
  std::function<std::optional<std::string>(ProposeJob::Reader)> model;
  /// Fills in the measurements, which already name their variants and say which one is audited.
  std::function<void(EvaluateJob::Reader, Evaluation::Builder)> device;
  /// Changes each evaluation before it is delivered.
  std::function<void(Evaluation::Builder)> meddle;
  /// Whether the broker dies with its next decisions unstored and unsent.
  bool crashes_before_storing = false;

  void join(const std::string& worker, unsigned slots = 1, const std::string& device_class = "sim",
            const std::vector<std::string>& models = {"sim", "spare", "fim:sim"});
  /// Changes what it offers from its next heartbeat on.
  void change(const std::string& worker, const std::function<void(Offer::Builder)>& how);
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

  /// As through `exchange`: the device does all that it can, the requests that are then out get
  /// their replies, and the device does all that it can again. Returns how many got one.
  std::size_t play_round(std::size_t most_replies);

  [[nodiscard]] Core& core() { return *core_; }
  [[nodiscard]] const Core& core() const { return *core_; }
  [[nodiscard]] const Search& search(SearchId id = 1) const {
    return core_->population().search(id);
  }
  [[nodiscard]] Instant clock() const { return now_; }
  [[nodiscard]] const std::vector<Record<Entry>>& log() const { return log_; }
  [[nodiscard]] const std::string& stored(const std::string& hash) const { return blobs_.at(hash); }

  std::deque<Delivery> jobs;
  std::vector<std::string> acknowledged;
  std::vector<std::string> notes;
  std::vector<Record<Result>> adhoc_checks;
  Record<SessionReport> session;  ///< The latest.

 private:
  /// Does the oldest job of that kind, if there is one.
  bool do_next(Job::Which kind);
  std::vector<Record<Entry>> entries(std::uint64_t from) override;
  std::string blob(const std::string& hash) override { return stored(hash); }

  std::vector<Record<Entry>> log_;
  std::map<std::string, std::string> blobs_;
  std::map<std::string, Record<Offer>> workers_;
  std::optional<Core> core_;
  Instant now_;
};

}  // namespace cultivar
