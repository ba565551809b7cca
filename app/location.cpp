#include "app/location.h"

#include "population/store/private_redis.h"
#include "protocol/personal_key.h"
#include "support/text.h"

namespace cultivar {

std::optional<RedisAddress> redis_of(const Location& location) {
  if (location.redis.empty()) return std::nullopt;
  // Any user of the host can read a command line.
  const char* password = secure_getenv("CULTIVAR_REDIS_PASSWORD");
  return RedisAddress::parse(location.redis, password == nullptr ? "" : password);
}

Endpoint endpoint_of(const Location& location, const std::string& address) {
  const std::string at = address.empty() ? kDefaultBroker : address;
  return {at, location.key.empty() ? personal_key_for(at) : read_key(location.key)};
}

fs::path address_file(const fs::path& run_folder) { return run_folder / "broker.address"; }

std::optional<Endpoint> running_broker(const Location& location) {
  if (!location.broker.empty()) return endpoint_of(location, location.broker);
  if (!location.redis.empty() || !PrivateRedis::is_owned(location.dir)) return std::nullopt;
  return Endpoint{std::string{trim(read_text(address_file(location.dir)))}};
}

std::optional<Endpoint> broker_in_reach(const Location& location) {
  auto broker = running_broker(location);
  if (!broker || !location.broker.empty()) return broker;
  const std::string socket = replace_all(broker->address, "ipc://", "");
  return access(socket.c_str(), W_OK) == 0 ? broker : std::nullopt;
}

void check_writable(const Location& location) {
  // Opening that store would depose any broker that is at work on it.
  if (!location.redis.empty())
    throw InputError{"only a broker can write to that Redis; name it with --broker"};
}

}  // namespace cultivar
