#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "population/ledger.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// What the core wants done, in this order: no message may go out before the batch is stored.
struct Actions {
  struct Message {
    std::string peer;
    Record<FromBroker> body;
  };

  Batch batch;
  std::vector<Message> messages;
  std::vector<std::string> notes;  ///< For the user.

  void tell(std::optional<std::string> news) {
    if (news) notes.push_back(std::move(*news));
  }
  void send(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill) {
    messages.push_back({peer, Record<FromBroker>::build(fill)});
  }
};

}  // namespace cultivar
