#pragma once

#include <optional>
#include <string>

#include "app/requests.h"
#include "population/store/redis.h"
#include "protocol/socket.h"
#include "support/files.h"

namespace cultivar {

constexpr const char* kDefaultBroker = "tcp://127.0.0.1:7470";

std::optional<RedisAddress> redis_of(const Location& location);
/// `address` with the key, if one was given.
Endpoint endpoint_of(const Location& location, const std::string& address);
/// Where a broker leaves the address at which its own user can reach it.
fs::path address_file(const fs::path& run_folder);
/// The one that --broker names, or else the one at work on --dir, if there is one.
std::optional<Endpoint> running_broker(const Location& location);
/// The same, unless the folder's broker is another user's or on another host.
std::optional<Endpoint> broker_in_reach(const Location& location);

/// Throws InputError if a command may not change the searches there.
void check_writable(const Location& location);

}  // namespace cultivar
