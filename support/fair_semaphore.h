#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace cultivar {

/// A lock that up to `places` threads may hold at once, granted in the order asked for.
class FairSemaphore {
 public:
  explicit FairSemaphore(unsigned places) : admitted_{places} {}

  void lock() {
    std::unique_lock guard{mutex_};
    const std::uint64_t ticket = tickets_++;
    moved_.wait(guard, [&] { return ticket < admitted_; });
  }

  void unlock() {
    const std::scoped_lock guard{mutex_};
    ++admitted_;
    moved_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable moved_;
  std::uint64_t tickets_ = 0;
  std::uint64_t admitted_;
};

}  // namespace cultivar
