#pragma once

#include <optional>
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
};

/// Confines untrusted commands with bubblewrap: no network, no home folder, no other process in
/// view, and a small private /tmp.
class Sandbox {
 public:
  /// Proves that a sandbox can start here, or throws Unavailable with the remedy.
  static Sandbox open();
  /// Confines nothing, for `--no-sandbox`. A command's limits and bare environment still apply.
  static Sandbox none() { return {}; }

  [[nodiscard]] bool enabled() const { return bwrap_.has_value(); }
  [[nodiscard]] Command confine(Command command, const Access& access) const;

 private:
  std::optional<fs::path> bwrap_;
};

/// From here on, no thread of this process can start a process or program.
void forbid_new_processes(bool threads_too);

}  // namespace cultivar
