#pragma once

#include <random>
#include <vector>

#include "population/search.h"

namespace cultivar {

/// Picks one of the families, each of which has a member that passed. A fast family is likelier,
/// and each attempt already made on it, even one still in flight, makes it less so.
const Family& choose_parent(const Search& search, const std::vector<const Family*>& families,
                            std::mt19937_64& random);

}  // namespace cultivar
