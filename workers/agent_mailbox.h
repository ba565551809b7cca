#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "models/model.h"
#include "support/clock.h"

namespace cultivar {

/// A model whose one request at a time lies in wait for someone to answer it.
class AgentMailbox final : public Model {
 public:
  struct Assignment {
    Record<Job> job;
    std::string prompt;
  };

  void probe() override {}
  Response complete(const Request& request, const std::stop_token& stop) override;

  /// The one that is waiting. Empty if none comes in time.
  std::optional<Assignment> assignment(Seconds patience);

  /// Answers the one that is waiting, and returns once its worker has the answer.
  void answer(Record<Completion> completion);

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Assignment> waiting_;
  std::optional<Record<Completion>> answer_;
};

}  // namespace cultivar
