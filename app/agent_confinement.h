#pragma once

#include <string>
#include <vector>

#include "app/requests.h"

namespace cultivar {

/// Throws InputError if one of the models is an agent on this host, and its sandbox would show it
/// the store, a key or what the judge works with.
void check_agents_confined(const std::vector<std::string>& models, const Location& location,
                           const HostSetup& host);

}  // namespace cultivar
