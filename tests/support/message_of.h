#pragma once

#include <string>

namespace cultivar {

/// The message of the E that `action` throws, or an empty string.
template <typename E, typename Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "";
}

}  // namespace cultivar
