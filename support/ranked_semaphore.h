#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

namespace cultivar {

/// Places that threads take in the order of their ranks, lowest first, and then of their asking.
class RankedSemaphore {
 public:
  struct GiveBack {
    void operator()(RankedSemaphore* semaphore) const {
      const std::scoped_lock lock{semaphore->mutex_};
      ++semaphore->free_;
      semaphore->moved_.notify_all();
    }
  };
  using Place = std::unique_ptr<RankedSemaphore, GiveBack>;

  explicit RankedSemaphore(unsigned places) : free_{places} {}

  [[nodiscard]] Place take(unsigned rank) {
    std::unique_lock lock{mutex_};
    const auto own = waiting_.emplace(rank, ++tickets_).first;
    moved_.wait(lock, [&] { return free_ > 0 && own == waiting_.begin(); });
    waiting_.erase(own);
    if (--free_ > 0) moved_.notify_all();
    return Place{this};
  }

  [[nodiscard]] std::size_t waiting() const {
    const std::scoped_lock lock{mutex_};
    return waiting_.size();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable moved_;
  std::set<std::pair<unsigned, std::uint64_t>> waiting_;
  std::uint64_t tickets_ = 0;
  unsigned free_;
};

}  // namespace cultivar
