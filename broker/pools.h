#pragma once

#include <deque>
#include <vector>

#include "population/search.h"

/// Searches that were submitted together share their budgets and the devices, by their headroom.
namespace cultivar {

struct Share {
  std::uint64_t candidates = 0;  ///< Zero is no limit.
  double usd = 0;
  double weight = 1;  ///< Of its turns at the workers. The mean of a pool's is 1.
  /// Until so many more candidates are made anywhere, this cannot take a pool over its budget.
  double holds_for = INFINITY;
};

/// In order, the most that each search may have spent, as things stand. Whatever one of them then
/// takes, a pool stays within the sum of its budgets.
std::vector<Share> shares_of(const std::deque<Search>& searches);

}  // namespace cultivar
