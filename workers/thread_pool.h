#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace cultivar {

/// Threads that run chores in the order given. Destruction asks running chores to stop, waits for
/// them, and drops the rest.
class ThreadPool {
 public:
  using Chore = std::function<void(const std::stop_token&)>;

  explicit ThreadPool(unsigned size) {
    for (unsigned i = 0; i < size; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    }
  }
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    // All at once, or each would wait its turn behind a chore that has not been told.
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  [[nodiscard]] unsigned size() const { return threads_.size(); }

  void post(Chore chore) {
    const std::scoped_lock lock{mutex_};
    chores_.push_back(std::move(chore));
    posted_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (posted_.wait(lock, stop, [&] { return !chores_.empty(); }) && !stop.stop_requested()) {
      const Chore chore = std::move(chores_.front());
      chores_.pop_front();
      lock.unlock();
      chore(stop);
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Chore> chores_;
  std::vector<std::jthread> threads_;
};

}  // namespace cultivar
