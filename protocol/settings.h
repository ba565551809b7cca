#pragma once

#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/settings.capnp.h"

namespace cultivar {

/// What a new search, or a command that has none, starts from.
Record<Settings> default_settings();

/// `settings` with each KEY=VALUE applied in turn, such as "search.plateau=3".
/// Throws InputError for an unknown key, with a suggestion, and for a value that cannot be right.
Record<Settings> with_overrides(const Record<Settings>& settings,
                                const std::vector<std::string>& overrides);

Record<Settings> under_strict_rules(const Record<Settings>& settings);

/// Every key, in the schema's order.
std::vector<std::string> setting_keys();

}  // namespace cultivar
