#pragma once

#include <cstdint>
#include <vector>

#include "population/search.h"

/// Which kernels the next attempt builds on. docs/search.md gives the rules and their measurements.
namespace cultivar {

using Families = std::vector<const Family*>;

struct Parents {
  const Family* first = nullptr;    ///< Null if there is no stock.
  const Family* partner = nullptr;  ///< For a crossover. Null if none has anything to add.
};

/// Whether the attempt's kernel works, and is faster than its first parent by more than noise.
bool has_gained(const Search& search, const Attempt& attempt);

/// Whether it is a draft that followed a plateau, or the greatest gain on one, and is still owed
/// attempts.
bool is_sheltered(const Search& search, const Family& family);

/// Each family of the stock has a member that passed.
Parents choose_parents(const Search& search, const Families& stock, std::uint64_t seed);

}  // namespace cultivar
