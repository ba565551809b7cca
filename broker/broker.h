#pragma once

#include <functional>
#include <optional>
#include <string>

#include "broker/core.h"
#include "population/store/private_redis.h"
#include "population/store/store.h"
#include "protocol/socket.h"

namespace cultivar {

/// The thin loop around the core: it owns the socket and Redis. One thread only.
class Broker {
 public:
  /// Claims the store and replays it. With no `redis`, the store is a private one in `folder`.
  Broker(const fs::path& folder, const std::optional<RedisAddress>& redis,
         BrokerSettings::Reader settings);

  /// As Socket::listen.
  std::string listen(const Endpoint& endpoint) { return socket_.listen(endpoint); }

  /// Waits a moment for messages, decides, stores, and only then replies.
  /// While the store fails, it keeps trying; it throws only once that cannot help.
  void step();

  /// Changes the core, and stores that before it returns. Throws Unavailable if the store fails.
  void change(const std::function<void(Core&)>& how);
  /// A piece of a stored input.
  void keep(std::string_view piece);

  /// Null while the store is failing, since memory is then ahead of it.
  [[nodiscard]] const Core* core() const { return unstored_ ? nullptr : &core_; }

  /// Adds the store's metrics, even while it is failing. Now and then it asks Redis.
  void measure_store(MetricsPage& page);

 private:
  Population claim_store();
  void take_messages();
  void decide();
  void commit();
  void announce_outage();
  void wait_for_store();
  void handle(const Frame& frame);
  void answer(const std::string& peer, ToBroker::Reader message);
  void reply(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill);

  std::optional<PrivateRedis> private_redis_;
  Store store_;
  std::size_t hazards_ = 0;
  Core core_;
  Socket socket_ = Socket::router();
  std::optional<Actions> unstored_;  ///< The core hears nothing more until these are stored.
  std::string outage_;               ///< Why they are not.
  Instant settled_ = now();
  Seconds idle_{0};  ///< Since then.
  Instant appended_ = now();
  Durations appends_;
  std::uint64_t outages_ = 0;
  Store::Memory memory_;
  Instant memory_due_;
};

}  // namespace cultivar
