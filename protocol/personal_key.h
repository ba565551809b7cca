#pragma once

#include <optional>
#include <string>

namespace cultivar {

/// The key that guards a loopback address when none is named, since any user of a host can reach
/// its ports. It is this user's own, and is made on first use. Empty for any other address.
/// Throws InputError, or Unavailable if it cannot be kept.
std::optional<std::string> personal_key_for(const std::string& address);

}  // namespace cultivar
