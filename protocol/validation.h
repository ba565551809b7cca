#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "protocol/record.h"
#include "protocol/wire.capnp.h"

/// What a message must be like before a broker or a worker acts on any of it.
namespace cultivar {

/// Raise it with any change to a message. A broker refuses a worker or a client of another version.
constexpr std::uint32_t kProtocolVersion = 1;

Record<ToBroker> message_to_broker(const std::function<void(ToBroker::Builder)>& fill);

/// Throws InputError if a message of its kind may not take so many bytes.
void check_size(ToBroker::Reader message, std::size_t bytes);

/// Every field of these can be read without a throw, and every enum is one that this version knows.
/// They throw Malformed, or InputError for another version or too many bytes.
Record<ToBroker> read_to_broker(std::string_view bytes);
Record<FromBroker> read_from_broker(std::string_view bytes);

}  // namespace cultivar
