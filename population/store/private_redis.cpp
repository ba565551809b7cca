#include "population/store/private_redis.h"

#include "population/store/store_files.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/private_folder.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr const char* kStore = "store";
constexpr const char* kLock = "lock";
constexpr std::uintmax_t kLeastRoom = 1 << 20;
constexpr Seconds kStartPatience{600};

bool answers(const RedisAddress& address) {
  try {
    // Unlike PING, this is refused for as long as the data is still loading.
    Redis{address}.command({"DBSIZE"});
    return true;
  } catch (const Unavailable&) {
    return false;
  }
}

/// Its last few lines, where it says why it gave up.
std::string last_words(const Process& server) {
  const std::string log = server.output();
  const std::vector<std::string_view> lines = split(trim(log), '\n');
  const std::size_t kept = std::min<std::size_t>(lines.size(), 2);
  return one_line(join({lines.end() - static_cast<std::ptrdiff_t>(kept), lines.end()}, " "), 600);
}

void drop_torn_write(const fs::path& data) {
  const StoreFiles files{data};
  files.drop_torn_write();
  if (const std::string torn = files.torn_write(); !torn.empty())
    note("warning: {}. It has been dropped, and all that came before it is kept", torn);
}

}  // namespace

PrivateRedis::PrivateRedis(const fs::path& run_folder) : data_{fs::absolute(run_folder / kStore)} {
  make_private_folder(data_);
  lock_ = try_lock(data_ / kLock);
  if (!lock_) {
    throw InputError{"another broker is using {}; stop it, or name another folder with --dir",
                     run_folder.string()};
  }
  revive();
}

std::unique_ptr<Archive> PrivateRedis::read(const fs::path& run_folder) {
  if (!holds_run(run_folder)) {
    throw InputError{"{} holds no run; name a run's folder with --dir, or pass --broker or --redis",
                     run_folder.string()};
  }
  auto files = std::make_unique<StoreFiles>(run_folder / kStore);
  // Under a broker, it is a write that is still being made.
  if (const std::string torn = files->torn_write(); !torn.empty() && !is_owned(run_folder))
    note("warning: {}. It is left out, and all that came before it is read", torn);
  return files;
}

bool PrivateRedis::holds_run(const fs::path& run_folder) {
  std::error_code error;
  const bool found = fs::exists(run_folder / kStore / kLock, error);
  if (error == std::errc::permission_denied) {
    throw InputError{"{} is private to another user; name a folder of your own with --dir",
                     run_folder.string()};
  }
  return found;
}

bool PrivateRedis::is_owned(const fs::path& run_folder) {
  return is_locked(run_folder / kStore / kLock);
}

RedisAddress PrivateRedis::address() const { return {.socket = scratch_.path() / "redis"}; }

std::string PrivateRedis::lack_of_room() const {
  std::error_code unknown;
  if (fs::space(data_, unknown).available >= kLeastRoom) return "";
  return fmt::format("the disk of {} is full; free some room there", data_.string());
}

void PrivateRedis::revive() {
  if (server_ && !server_->wait(Seconds{0})) return;
  const auto program = find_program("redis-server");
  if (!program) {
    throw PermanentlyUnavailable{"redis-server is not on PATH; install it, or pass --redis URL"};
  }
  drop_torn_write(data_);
  // The log only grows, so rewriting it saves nothing. Plain commands load in any Redis version,
  // and StoreFiles reads them.
  server_.emplace(
      Command{.arguments = {*program, "--port", "0", "--unixsocket", address().socket, "--dir",
                            data_, "--appendonly", "yes", "--appendfsync", "always", "--save", "",
                            "--aof-use-rdb-preamble", "no", "--auto-aof-rewrite-percentage", "0"}});
  const Instant deadline = now() + kStartPatience;
  while (!answers(address())) {
    if (server_->wait(Seconds{0.005}) || now() > deadline) {
      throw Unavailable{
          "Redis cannot open {}: {}; check the disk's space, or restore the run's folder from a "
          "copy",
          data_.string(), last_words(*server_)};
    }
  }
}

}  // namespace cultivar
