#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/settings.capnp.h"

namespace cultivar {

/// `settings` with each KEY=VALUE applied in turn, such as "search.plateau=3".
/// Throws InputError for an unknown key, with a suggestion, and for a value that cannot be right.
Record<Settings> with_overrides(const Record<Settings>& settings,
                                const std::vector<std::string>& overrides);

/// Every key, in the schema's order.
std::vector<std::string> setting_keys();

}  // namespace cultivar
