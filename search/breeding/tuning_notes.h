#pragma once

#include <string>
#include <vector>

#include "population/search.h"

namespace cultivar {

/// What a family's trials showed, for a model that is to change its source: a line for each knob
/// that took several values, then one for each kind of failure.
std::vector<std::string> tuning_notes(const Search& search, const Family& family);

}  // namespace cultivar
