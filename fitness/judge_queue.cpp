#include "fitness/judge_queue.h"

#include <algorithm>
#include <tuple>

#include "fitness/trial.h"

namespace cultivar {
namespace {

constexpr unsigned kMostPassedOver = 16;

}  // namespace

JudgeQueue::Job JudgeQueue::Job::of(EvaluateJob::Reader job, std::string task) {
  if (is_trial(job)) {
    const Kind kind = job.getChampionUs().size() == 0 ? Kind::trial_before_title : Kind::trial;
    return {kind, std::move(task), job.getTrialOf()};
  }
  if (job.getPurpose() == Purpose::SCREEN) return {Kind::first_verdict, std::move(task)};
  const bool can_wait = job.getPurpose() == Purpose::DUEL || job.getPurpose() == Purpose::PROFILE;
  return {can_wait ? Kind::contest : Kind::timing, std::move(task)};
}

std::size_t JudgeQueue::choose(const std::vector<Job>& waiting, const Job& last,
                               unsigned passed_over) {
  const bool groups = passed_over < kMostPassedOver;
  const auto rank = [&](const Job& job) {
    return std::tuple{job.kind, groups && job.task != last.task,
                      groups && job.trial_of != last.trial_of};
  };
  return std::ranges::min_element(waiting, {}, rank) - waiting.begin();
}

void JudgeQueue::await(Job job) {
  std::unique_lock lock{mutex_};
  const std::uint64_t ticket = ++issued_;
  if (!holder_) {
    holder_ = ticket;
    if (job.kind != Kind::timing) last_ = std::move(job);
    return;
  }
  waiting_.push_back(std::move(job));
  tickets_.push_back(ticket);
  moved_.wait(lock, [&] { return holder_ == ticket; });
}

bool JudgeQueue::try_take() {
  const std::scoped_lock lock{mutex_};
  if (holder_) return false;
  holder_ = ++issued_;
  return true;
}

void JudgeQueue::pass_on() {
  const std::scoped_lock lock{mutex_};
  holder_.reset();
  if (waiting_.empty()) return;
  const auto next = static_cast<std::ptrdiff_t>(choose(waiting_, last_, passed_over_));
  passed_over_ = next == 0 || passed_over_ >= kMostPassedOver ? 0 : passed_over_ + 1;
  holder_ = tickets_[next];
  if (waiting_[next].kind != Kind::timing) last_ = std::move(waiting_[next]);
  tickets_.erase(tickets_.begin() + next);
  waiting_.erase(waiting_.begin() + next);
  moved_.notify_all();
}

}  // namespace cultivar
