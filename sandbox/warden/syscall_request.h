#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include <optional>
#include <string>

#include "support/descriptor.h"

namespace cultivar {

/// A system call of a confined process, which waits for an SyscallSupervisor's answer.
class SyscallRequest {
 public:
  /// What the call returns, or minus an error's number. Empty lets it go on to the kernel, which
  /// reads its memory anew: so nothing may be let go on for what was read there.
  using Answer = std::optional<int>;

  /// Takes the next one from `listener`, which must outlive it.
  explicit SyscallRequest(const Descriptor& listener);

  /// False if its thread has died meanwhile.
  explicit operator bool() const { return alive_; }

  [[nodiscard]] int call() const { return notice_.data.nr; }
  [[nodiscard]] pid_t thread() const { return static_cast<pid_t>(notice_.pid); }
  [[nodiscard]] int number(int argument) const {
    return static_cast<int>(notice_.data.args[argument]);
  }
  /// Up to `most` of those that the argument points to.
  [[nodiscard]] std::string bytes(int argument, std::size_t most) const;
  /// Of the file whose descriptor is the argument. Zero if there is none.
  [[nodiscard]] ino_t inode(int argument) const;
  /// The file at `path` from the caller's descriptor `from`, or AT_FDCWD. An empty path is `from`.
  [[nodiscard]] Descriptor find(int from, const std::string& path) const;

  /// Copies the descriptor into the caller, and returns its number there.
  [[nodiscard]] Answer give(const Descriptor& file, bool close_on_exec) const;
  void answer(Answer answer) const;

 private:
  const Descriptor& listener_;
  seccomp_notif notice_{};
  Descriptor folder_;
  bool alive_;
};

/// The process's folder in /proc.
Descriptor process_folder(pid_t process);

}  // namespace cultivar
