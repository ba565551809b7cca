#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "protocol/record.h"
#include "protocol/socket.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// What a job under way can ask of its broker. Each request has a connection of its own, since the
/// worker's belongs to another thread and carries its heartbeat. Every function throws InputError
/// if the broker refuses, and Unavailable if it does not answer or `stop` is requested.
class BrokerLine {
 public:
  BrokerLine(Endpoint broker, std::stop_token stop)
      : broker_{std::move(broker)}, stop_{std::move(stop)} {}

  /// A piece of a stored input.
  [[nodiscard]] std::string fetch_piece(const std::string& hash) const;
  [[nodiscard]] Record<SessionReport> try_kernel(TryRequest::Reader request) const;

  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

 private:
  [[nodiscard]] Record<FromBroker> ask(const std::function<void(ToBroker::Builder)>& fill,
                                       Seconds patience) const;

  Endpoint broker_;
  std::stop_token stop_;
};

}  // namespace cultivar
