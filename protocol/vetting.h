#pragma once

#include <cstddef>
#include <string_view>

#include "protocol/record.h"
#include "protocol/wire.capnp.h"

/// What a message must be like before a broker or a worker acts on any of it.
namespace cultivar {

/// Throws InputError if a message of its kind may not take so many bytes.
void check_size(ToBroker::Reader message, std::size_t bytes);

/// Every field of these can be read without a throw, and every enum is one that this version knows.
/// They throw Malformed, or as `check_size` does.
Record<ToBroker> read_to_broker(std::string_view bytes);
Record<FromBroker> read_from_broker(std::string_view bytes);

}  // namespace cultivar
