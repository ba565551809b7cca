#pragma once

#include <sched.h>
#include <sys/types.h>

#include "support/clock.h"

namespace cultivar {

/// While it lasts, this thread and another process are both held to the core that this thread is
/// on. Only one of them then runs at a time, from the same caches, and a message between them takes
/// a few microseconds.
class SharedCore {
 public:
  explicit SharedCore(pid_t other);
  SharedCore(const SharedCore&) = delete;
  SharedCore& operator=(const SharedCore&) = delete;
  ~SharedCore();

  /// The processor time that the other process has had, by the operating system's count.
  [[nodiscard]] Microseconds others_time() const;

 private:
  void hold_both_to(const cpu_set_t& cores) const;

  pid_t other_;
  cpu_set_t allowed_{};
};

}  // namespace cultivar
