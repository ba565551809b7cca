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
    Record<Task> task;
    Record<Job> job;
    std::string prompt;
  };

  void probe() override {}
  Response complete(const Request& request, const std::stop_token& stop) override {
    std::unique_lock lock{mutex_};
    waiting_ = {Record<Task>{request.task}, Record<Job>{request.job},
                prompt_as_text(request.prompt)};
    changed_.notify_all();
    changed_.wait(lock, stop, [&] { return answer_.has_value(); });
    waiting_.reset();
    const auto answer = std::exchange(answer_, std::nullopt);
    changed_.notify_all();
    if (!answer) throw Unavailable{"the agent left without answering"};
    return *answer;
  }

  /// The one that is waiting. Empty if none comes in time.
  std::optional<Assignment> assignment(Seconds patience) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, patience, [&] { return waiting_.has_value(); });
    return waiting_;
  }

  /// Answers the one that is waiting, and returns once its worker has the answer.
  void answer(Record<Completion> completion) {
    std::unique_lock lock{mutex_};
    if (!waiting_) return;
    answer_ = std::move(completion);
    changed_.notify_all();
    changed_.wait(lock, [&] { return !answer_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Assignment> waiting_;
  std::optional<Record<Completion>> answer_;
};

}  // namespace cultivar
