#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>

#include "fitness/gate_flags.h"

namespace cultivar {

/// How a judge and a runner that share a core take turns around a gated call. Each step is one
/// futex, so little but the call lies between `go` and `done`, and a kernel that took the runner's
/// part could save no time on it.
class Handshake {
 public:
  enum Step : std::uint32_t { asked, ready, go, done, taken };

  explicit Handshake(std::byte* arena) : word_{reinterpret_cast<std::uint32_t*>(arena + kGoFlag)} {}

  void take(Step step) {
    std::atomic_ref{* word_} = step;
    syscall(SYS_futex, word_, FUTEX_WAKE, 1);
  }

  /// Says whether the other side has taken a step since this one, in the next 20 ms at most.
  bool is_past(Step step) {
    static constexpr timespec kSlice{0, 20'000'000};
    if (std::atomic_ref{*word_} == step) syscall(SYS_futex, word_, FUTEX_WAIT, step, &kSlice);
    return std::atomic_ref{*word_} != step;
  }

  /// For the runner, which dies with its judge.
  void take_and_wait(Step step) {
    take(step);
    while (std::atomic_ref{*word_} == step) syscall(SYS_futex, word_, FUTEX_WAIT, step, nullptr);
  }

 private:
  std::uint32_t* word_;
};

}  // namespace cultivar
