#include "fitness/judge/timing/shared_core.h"

#include <ctime>

namespace cultivar {

SharedCore::SharedCore(pid_t other) : other_{other} {
  sched_getaffinity(0, sizeof allowed_, &allowed_);
  cpu_set_t current{};
  CPU_SET(sched_getcpu(), &current);
  hold_both_to(current);
}

SharedCore::~SharedCore() { hold_both_to(allowed_); }

void SharedCore::hold_both_to(const cpu_set_t& cores) const {
  for (const pid_t process : {0, other_}) sched_setaffinity(process, sizeof cores, &cores);
}

Microseconds SharedCore::others_time() const {
  clockid_t clock{};
  timespec time{};
  // It may have ended, and then its call has failed.
  if (clock_getcpuclockid(other_, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

}  // namespace cultivar
