#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "protocol/evaluate.capnp.h"

namespace cultivar {

/// Gives one judge to the threads that wait for it, one at a time. Any thread.
class JudgeQueue {
 public:
  /// The most urgent first.
  enum class Kind { first_verdict, timing, trial_before_title, contest, trial };

  struct Job {
    static Job of(EvaluateJob::Reader job, std::string task);

    Kind kind = Kind::timing;
    std::string task;
    std::uint64_t trial_of = 0;  ///< The family, if it is a trial.
  };

  /// A thread has the judge for as long as this lives.
  class Turn {
   public:
    Turn(JudgeQueue& queue, Job job) : queue_{queue} { queue.await(std::move(job)); }
    /// Does not wait, and so may not get it.
    explicit Turn(JudgeQueue& queue) : queue_{queue}, is_held_{queue.try_take()} {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (is_held_) queue_.pass_on();
    }

    explicit operator bool() const { return is_held_; }

   private:
    JudgeQueue& queue_;
    bool is_held_ = true;
  };

  /// Which of these jobs, oldest first, goes after `last`. It is of the most urgent kind. Then,
  /// unless the oldest has been passed over too often, the judge stays with its family or its task.
  static std::size_t choose(const std::vector<Job>& waiting, const Job& last, unsigned passed_over);

 private:
  void await(Job job);
  bool try_take();
  void pass_on();

  std::mutex mutex_;
  std::condition_variable moved_;
  std::vector<Job> waiting_;
  std::vector<std::uint64_t> tickets_;  ///< Of those.
  std::uint64_t issued_ = 0;
  std::optional<std::uint64_t> holder_;
  Job last_;  ///< Not a timing, which may only be asking after its compiler.
  unsigned passed_over_ = 0;
};

}  // namespace cultivar
