#pragma once

#include <sys/file.h>

#include <cerrno>
#include <optional>

#include "support/files.h"

namespace cultivar {

/// Keeps the judge's timed calls apart from those by which torch.compile, in other processes, times
/// its choices. The judge may take it again while it holds it.
class DeviceLock {
 public:
  /// The file that they lock, which no kernel may see. Until this is asked, locking does nothing.
  fs::path share() {
    if (folder_) return folder_->path() / "device";
    fs::path path = folder_.emplace().path() / "device";
    file_ = try_lock(path).value();
    flock(file_.get(), LOCK_UN);
    return path;
  }

  void lock() {
    if (depth_++ > 0 || !file_) return;
    while (flock(file_.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }

  void unlock() {
    if (--depth_ == 0 && file_) flock(file_.get(), LOCK_UN);
  }

 private:
  std::optional<TempDir> folder_;
  Descriptor file_;
  unsigned depth_ = 0;
};

}  // namespace cultivar
