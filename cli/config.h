#pragma once

#include <string>
#include <vector>

#include "cli/options.h"
#include "protocol/record.h"
#include "protocol/settings.capnp.h"

namespace cultivar {

/// What --config and then --set ask for, as checked KEY=VALUE lines. Throws InputError.
std::vector<std::string> overrides_of(const Options& options);
/// The same, for a search to keep: its paths hold from any working folder.
std::vector<std::string> lasting_overrides_of(const Options& options);

/// The defaults, with those applied.
Record<Settings> settings_of(const Options& options);

}  // namespace cultivar
