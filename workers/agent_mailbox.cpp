#include "workers/agent_mailbox.h"

namespace cultivar {

Response AgentMailbox::complete(const Request& request, const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  waiting_ = {Record<Job>{request.job}, prompt_as_text(request.prompt)};
  changed_.notify_all();
  changed_.wait(lock, stop, [&] { return answer_.has_value(); });
  waiting_.reset();
  const auto answer = std::exchange(answer_, std::nullopt);
  changed_.notify_all();
  if (!answer) throw Unavailable{"the agent left without answering"};
  return *answer;
}

std::optional<AgentMailbox::Assignment> AgentMailbox::assignment(Seconds patience) {
  std::unique_lock lock{mutex_};
  changed_.wait_for(lock, patience, [&] { return waiting_.has_value(); });
  return waiting_;
}

void AgentMailbox::answer(Record<Completion> completion) {
  std::unique_lock lock{mutex_};
  if (!waiting_) return;
  answer_ = std::move(completion);
  changed_.notify_all();
  changed_.wait(lock, [&] { return !answer_; });
}

}  // namespace cultivar
