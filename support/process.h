#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "support/clock.h"
#include "support/descriptor.h"
#include "support/files.h"

namespace cultivar {

/// Resource limits of a child. Zero leaves one as it is.
struct Limits {
  std::uint64_t memory_bytes = 0;  ///< Private writable memory, so device mappings do not count.
  std::uint64_t file_bytes = 0;    ///< Any one file, the captured output included.
  int niceness = 0;
};

struct Command {
  std::vector<std::string> arguments;    ///< The first is the program's path. No shell is involved.
  std::vector<std::string> environment;  ///< NAME=VALUE. Nothing else is inherited, so no key is.
  fs::path folder;
  std::vector<int> descriptors;  ///< Become 3, 4, ... in the child. All others are closed.
  Limits limits;
  bool warded = false;  ///< Runs under a warden, so that nothing that it starts outlives it.
};

/// NAME=VALUE for each of these variables that is set in this process.
std::vector<std::string> inherited(const std::vector<std::string>& names);

struct Exit {
  /// From what waitpid gives.
  static Exit of(int status);

  int code = 0;  ///< 128 plus the signal's number, for a child that a signal ended.

  [[nodiscard]] bool ok() const { return code == 0; }
  /// "exited with code 1" or "was ended by SIGSEGV (Segmentation fault)".
  [[nodiscard]] std::string describe() const;
};

/// A child in its own process group, with stdout and stderr captured together.
///
/// The kernel kills the child when the thread that started it ends, so nothing is orphaned:
/// start it from a thread that outlives it. Destruction kills the group and reaps the child.
class Process {
 public:
  /// Throws Unavailable if no process can be made. A program that cannot run exits with 127.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Empty if the child is still running after `patience`. It also frees all but the first and the
  /// last mebibyte of the output, so call it now and then for a child that lives long.
  std::optional<Exit> wait(Seconds patience);

  /// Signals the whole group, unless the child has been reaped. A warded one takes only SIGKILL.
  void signal(int number) const;
  [[nodiscard]] pid_t pid() const { return pid_; }

  /// What the child has printed so far. Past `limit` bytes, the middle is left out.
  [[nodiscard]] std::string output(std::size_t limit = std::size_t{1} << 16) const;

 private:
  Descriptor output_;
  pid_t pid_ = -1;
  bool warded_;
  std::optional<Exit> exit_;
};

struct Finished {
  /// Empty if the command was killed, for taking too long or on request.
  std::optional<Exit> exit;
  std::string output;

  [[nodiscard]] bool ok() const { return exit && exit->ok(); }
};

Finished run_command(const Command& command, Seconds timeout, const std::stop_token& stop = {});

}  // namespace cultivar
