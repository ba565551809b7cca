#pragma once

#include <string>
#include <string_view>

#include "population/search.h"

namespace cultivar {

struct Strategy {
  std::string_view key;  ///< As skills name it. Empty for one that the user wrote.
  std::string sentence;
};

/// What an island pursues. Islands count from 1, and share a strategy where there are more islands
/// than strategies.
Strategy strategy_of(const Search& search, unsigned island);

}  // namespace cultivar
