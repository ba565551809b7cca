#pragma once

#include <functional>
#include <optional>
#include <string>

#include "broker/core.h"
#include "population/private_redis.h"
#include "population/store.h"
#include "protocol/socket.h"

namespace cultivar {

/// The thin loop around the core: it owns the socket and Redis. One thread only.
class Broker {
 public:
  /// Claims the store and replays it. With no `redis`, the store is a private one in `folder`.
  Broker(const fs::path& folder, const std::optional<RedisAddress>& redis, Seconds lease);

  /// As Socket::listen.
  std::string listen(const Endpoint& endpoint) { return socket_.listen(endpoint); }

  /// Waits a moment for messages, decides, stores, and only then replies.
  /// While the store fails, it keeps trying; it throws only once that cannot help.
  void step();

  /// As the core's, and stored before they return. They throw Unavailable if the store fails.
  SearchId submit(Submission::Reader submission);
  /// A piece of a stored input.
  void keep(std::string_view piece);
  void steer(Steering::Reader steering);
  void stop(SearchId id, const std::string& reason);

  /// Null while the store is failing, since memory may then be ahead of it.
  [[nodiscard]] const Core* core() const { return core_ ? &*core_ : nullptr; }

 private:
  void replay();
  void commit();
  void handle(const Frame& frame);
  void answer(const std::string& peer, ToBroker::Reader message);
  void reply(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill);

  std::optional<PrivateRedis> private_redis_;
  Store store_;
  Seconds lease_;
  Socket socket_ = Socket::router();
  std::optional<Core> core_;
};

}  // namespace cultivar
