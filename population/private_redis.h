#pragma once

#include <optional>

#include "population/redis.h"
#include "support/files.h"
#include "support/process.h"

namespace cultivar {

/// A redis-server of our own, on a Unix socket, with its synced append-only file in a run folder.
class PrivateRedis {
 public:
  enum class Mode {
    own,  ///< The folder is made if need be, and no other broker can have it meanwhile.
    copy  ///< Serves a copy of what is there now, so the folder may be in use or read-only.
  };

  /// Throws InputError if the folder is taken or has nothing to copy, otherwise Unavailable.
  PrivateRedis(const fs::path& run_folder, Mode mode);

  static bool holds_run(const fs::path& run_folder);
  static bool is_owned(const fs::path& run_folder);

  [[nodiscard]] RedisAddress address() const;

  /// Why it fails, if that is for want of room. Otherwise empty.
  [[nodiscard]] std::string lack_of_room() const;

  /// Starts the server again if it has died.
  void revive();

 private:
  TempDir scratch_ = TempDir::for_sockets();
  std::optional<TempDir> copy_;
  fs::path data_;
  std::optional<Descriptor> lock_;
  std::optional<Process> server_;
};

}  // namespace cultivar
