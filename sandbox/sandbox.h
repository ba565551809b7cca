#pragma once

#include <string_view>
#include <vector>

#include "support/files.h"
#include "support/process.h"

namespace cultivar {

/// What a confined command may see besides the system's programs and libraries.
/// Paths are absolute, and the same inside as outside. Missing ones are passed over.
struct Access {
  std::vector<fs::path> readable;
  std::vector<fs::path> writable;
  std::vector<fs::path> devices;
  /// Its children need /proc/self, /dev/shm or each other. Under Landlock, that slows each open.
  bool delegates = false;
  /// It has the host's TCP and UDP, names and certificates, and still none of its Unix sockets.
  bool network = false;
};

/// Confines untrusted commands: no network, no home folder, no reach to any other process, a
/// limited number of their own, and a small private scratch folder. That is TMPDIR, or else /tmp.
class Sandbox {
 public:
  enum class Kind { none, bubblewrap, landlock };

  /// The kind that `worker.sandbox` names. "auto" is bubblewrap where that can start, and otherwise
  /// Landlock. Proves that it can start here, or throws Unavailable with the remedies.
  static Sandbox named(std::string_view choice);
  static Sandbox open() { return named("auto"); }
  /// Uses no more of Landlock than a kernel with this version of its ABI has. Throws likewise.
  static Sandbox landlock(int newest_abi);
  /// For `--no-sandbox`. A command's limits, bare environment and scratch folder still apply.
  static Sandbox none() { return {}; }

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool enabled() const { return kind_ != Kind::none; }
  /// Zero for the other kinds.
  [[nodiscard]] int landlock_abi() const { return landlock_abi_; }

  [[nodiscard]] Command confine(Command command, const Access& access) const;

 private:
  static Sandbox bubblewrap();
  [[nodiscard]] Sandbox proven() const;

  Kind kind_ = Kind::none;
  fs::path bwrap_;
  int landlock_abi_ = 0;
};

/// From here on, no thread of this process can start a process or program. One that may start no
/// thread also stays on the cores that it is given.
void forbid_new_processes(bool threads_too);

}  // namespace cultivar
