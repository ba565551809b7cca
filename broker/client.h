#pragma once

#include <functional>

#include "population/population.h"
#include "protocol/socket.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// A command's line to a running broker. Every function throws Unavailable if no answer comes, and
/// InputError if the broker refuses.
class BrokerClient final : public Archive {
 public:
  explicit BrokerClient(const Endpoint& broker)
      : address_{broker.address}, socket_{Socket::connect(broker)} {}

  SearchId submit(Submission::Reader submission);
  /// A piece of a stored input.
  void keep(std::string_view piece);
  void steer(Steering::Reader steering);
  void control(Control::Reader control);
  Record<Overview> overview();
  /// It throws a worker's fault too. After a throw, the result may still come, so do not ask this
  /// client anything more.
  Record<Evaluation> run_adhoc_check(AdhocCheck::Reader check, Seconds patience);
  std::vector<Record<Entry>> entries(std::uint64_t from) override;
  std::string blob(const std::string& hash) override;

 private:
  Record<FromBroker> ask(const std::function<void(ToBroker::Builder)>& fill,
                         Seconds patience = Seconds{30});

  std::string address_;
  Socket socket_;
};

}  // namespace cultivar
