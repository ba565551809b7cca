#pragma once

#include <map>
#include <optional>
#include <string>

#include "protocol/evaluate.capnp.h"
#include "support/clock.h"
#include "support/lookup.h"

namespace cultivar {

/// Why one search's jobs are not out, though they are still wanted, and which of its models are
/// ailing. None of it is stored.
class Retries {
 public:
  struct Retry {
    Instant retry_at;
    unsigned faults = 0;
    unsigned pauses = 0;                 ///< For want of credit, which is no fault.
    unsigned deaths = 0;                 ///< Of workers that held it.
    std::size_t evaluations_before = 0;  ///< The search's, at its first fault.
    std::string deferred;                ///< Where its request waits for a reply,
    std::size_t evaluations_seen = 0;    ///< and the search's as that request went out.

    [[nodiscard]] bool persists() const;
  };

  [[nodiscard]] const Retry& of(const std::string& job) const { return at_or_default(jobs_, job); }

  /// How many jobs have come back without a result that could be recorded.
  [[nodiscard]] std::size_t version() const { return version_; }
  void note_returned() { ++version_; }

  /// The model that this question last went to. Empty if this broker has not sent it.
  [[nodiscard]] std::optional<std::string> model_of(const std::string& job) const {
    return asked_.contains(job) ? std::optional{asked_.at(job).model} : std::nullopt;
  }
  void note_asked(const std::string& job, const std::string& model, std::size_t evaluations) {
    asked_[job] = {model, evaluations};
  }
  void note_deferred(const std::string& job, std::string advice, Instant now);
  const Retry& note_fault(const std::string& job, Fault::Reader fault, std::size_t evaluations,
                          Instant now);
  const Retry& note_death(const std::string& job);
  /// It has a result, so its model, if it has one, is well.
  void note_done(const std::string& job);

  /// Whether it has no credit, or keeps failing.
  [[nodiscard]] bool is_ailing(const std::string& model) const { return ailing_.contains(model); }
  /// Of one such model.
  [[nodiscard]] const std::string& ailment() const { return ailing_.begin()->second.reason; }
  void end_rests(Instant now);

  /// The model that this question last went to has a fault that will not pass.
  void retire_model_of(const std::string& job, const std::string& reason);
  [[nodiscard]] std::optional<std::string> retirement_of(const std::string& model) const;

 private:
  struct Asking {
    std::string model;
    std::size_t evaluations = 0;
  };
  struct Ailment {
    std::string reason;
    Instant rests_until;
  };

  std::size_t version_ = 0;
  std::map<std::string, Retry> jobs_;
  std::map<std::string, Asking> asked_;         ///< The latest of each question.
  std::map<std::string, Ailment> ailing_;       ///< By model,
  std::map<std::string, std::string> retired_;  ///< as are these reasons.
};

}  // namespace cultivar
