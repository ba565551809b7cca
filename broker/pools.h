#pragma once

#include <deque>
#include <vector>

#include "search/budget.h"

/// Searches that were submitted together share their budgets and the devices, by their headroom.
namespace cultivar {

/// In order, the most that each search may have spent, as things stand. Whatever one of them then
/// takes, a pool stays within the sum of its budgets.
std::vector<Share> shares_of(const std::deque<Search>& searches);

}  // namespace cultivar
