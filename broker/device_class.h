#pragma once

#include <string_view>

namespace cultivar {

/// Whether a class that a user asks for takes in a device's own: "h100" admits itself and
/// "h100-80gb-hbm3", and an empty one admits all.
inline bool admits_class(std::string_view wanted, std::string_view own) {
  return wanted.empty() || own == wanted || (own.starts_with(wanted) && own[wanted.size()] == '-');
}

}  // namespace cultivar
