#pragma once

#include <deque>
#include <map>

#include "population/search.h"

/// Searches that were submitted together share their budgets and the devices, by their headroom.
namespace cultivar {

struct Share {
  std::uint64_t candidates = 0;  ///< Zero is no limit.
  double usd = 0;
  double weight = 1;  ///< Of its turns at the workers. The mean of a pool's is 1.
};

/// The most that each search may have spent, as things stand. Whatever one of them then takes, a
/// pool stays within the sum of its budgets.
std::map<SearchId, Share> shares_of(const std::deque<Search>& searches);

}  // namespace cultivar
