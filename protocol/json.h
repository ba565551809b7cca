#pragma once

#include <capnp/any.h>
#include <capnp/schema.h>

#include <string>

#include "protocol/record.h"

namespace cultivar {

namespace detail {
std::string struct_to_json(capnp::AnyStruct::Reader value, capnp::StructSchema schema);
}

/// One line of JSON: names in snake_case, integers as numbers, always valid UTF-8.
/// A number that is not finite and a struct that was never set are null.
template <typename Reader>
std::string to_json(const Reader& reader) {
  return detail::struct_to_json(reader, capnp::Schema::from<typename Reader::Reads>());
}

template <typename T>
std::string to_json(const Record<T>& record) {
  return to_json(*record);
}

}  // namespace cultivar
