#pragma once

#include <string>
#include <vector>

namespace cultivar {

/// What the text of a --config file asks for, as checked KEY=VALUE lines. Throws InputError.
std::vector<std::string> overrides_in(const std::string& yaml, const std::string& file);

}  // namespace cultivar
