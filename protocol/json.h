#pragma once

#include <capnp/dynamic.h>

#include <string>

#include "protocol/record.h"

namespace cultivar {

/// One line of JSON: names in snake_case, integers as numbers, always valid UTF-8.
/// A number that is not finite and a struct that was never set are null.
std::string to_json(capnp::DynamicStruct::Reader record);

template <typename T>
std::string to_json(const Record<T>& record) {
  return to_json(*record);
}

}  // namespace cultivar
