#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "sandbox/warden/syscall_request.h"
#include "support/files.h"

namespace cultivar {

/// Lets the processes of one Landlock sandbox work together, in ways that no rule can grant.
///
/// - A rule can name the /proc/PID of the first process only, and any that starts CUDA needs its
/// own.
/// - Python's multiprocessing keeps semaphores in /dev/shm, which the whole host shares, so names
///   there lead to a private folder. And it signals its pools.
/// - NVIDIA's tools reach their target by an abstract socket. A filter cannot read an address, so
///   the supervisor makes the sockets, and connects them only to names that the sandbox has bound.
/// - A linker makes its program executable with chmod, which Landlock cannot limit to a folder.
class SyscallSupervisor {
 public:
  /// `listener` is from `restrict_calls`. Every confined process is in `session`.
  SyscallSupervisor(Descriptor listener, pid_t session, const fs::path& shared_memory,
                    const std::vector<fs::path>& writable);

  /// Readable when a call is waiting.
  [[nodiscard]] int descriptor() const { return listener_.get(); }
  void serve_one();

 private:
  using Answer = SyscallRequest::Answer;

  Answer decide(const SyscallRequest& request);
  [[nodiscard]] Answer open_process_file(const SyscallRequest& request,
                                         const std::string& path) const;
  [[nodiscard]] Answer open_file(const SyscallRequest& request) const;
  [[nodiscard]] Answer link_shared(const SyscallRequest& request, int from, int to) const;
  [[nodiscard]] Answer unlink_shared(const SyscallRequest& request, int argument) const;
  [[nodiscard]] Answer make_executable(const Descriptor& file, int mode) const;
  [[nodiscard]] Answer allow_signal(pid_t process) const;
  Answer make_socket(const SyscallRequest& request);
  Answer bind_socket(const SyscallRequest& request);
  Answer connect_socket(const SyscallRequest& request);
  Descriptor take_socket(const SyscallRequest& request);

  Descriptor listener_;
  pid_t session_;
  Descriptor shared_memory_;
  std::vector<std::string> writable_;  ///< Real paths, each with a slash at its end.
  std::deque<Descriptor> sockets_;  ///< Our copies of the latest, until each is bound or connected.
  std::set<std::string> bound_;
};

}  // namespace cultivar
