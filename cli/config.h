#pragma once

#include <string>
#include <vector>

#include "cli/options.h"
#include "protocol/record.h"
#include "protocol/settings.capnp.h"

namespace cultivar {

/// What the text of a --config file asks for, as checked KEY=VALUE lines. Throws InputError.
std::vector<std::string> overrides_in(const std::string& yaml, const std::string& file);

/// The same, for --config and then --set. A process reads that file once.
std::vector<std::string> overrides_of(const Options& options);
/// The same, for a search to keep: its paths hold from any working folder.
std::vector<std::string> lasting_overrides_of(const Options& options);

/// The defaults, with those applied.
Record<Settings> settings_of(const Options& options);

}  // namespace cultivar
