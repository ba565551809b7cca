#pragma once

#include <memory>
#include <optional>

#include "population/store/redis.h"
#include "support/files.h"
#include "support/process.h"

namespace cultivar {

class Archive;

/// A redis-server of our own, on a Unix socket, with its synced append-only file in a run folder.
class PrivateRedis {
 public:
  /// The folder is made if need be, and no other broker can have it meanwhile.
  /// Throws InputError if it is taken, otherwise Unavailable.
  explicit PrivateRedis(const fs::path& run_folder);

  /// What the folder holds now, read with no server. Throws InputError if it holds no run.
  static std::unique_ptr<Archive> read(const fs::path& run_folder);

  /// Throws InputError if the folder is closed to this user.
  static bool holds_run(const fs::path& run_folder);
  static bool is_owned(const fs::path& run_folder);

  [[nodiscard]] RedisAddress address() const;

  /// Why it fails, if that is for want of room. Otherwise empty.
  [[nodiscard]] std::string lack_of_room() const;

  /// Starts the server again if it has died, without any write that it left torn.
  void revive();

 private:
  TempDir scratch_ = TempDir::for_sockets();
  fs::path data_;
  std::optional<Descriptor> lock_;
  std::optional<Process> server_;
};

}  // namespace cultivar
