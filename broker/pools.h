#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "population/search.h"

/// Searches that were submitted together share their budgets and the devices, by their headroom.
namespace cultivar {

struct Share {
  std::uint64_t candidates = 0;  ///< Zero is no limit.
  double usd = 0;                ///< What it has spent, and all that its pool has left.
  /// It starts no call once it has spent this, which is its part of the pool.
  double usd_due = INFINITY;
  bool may_get_usd = false;    ///< Others hold reservations, of which some part may come back.
  double closing_seconds = 0;  ///< What the pool's closing work should take on one device.
  std::shared_ptr<const Streaks> streaks;  ///< The pool's, summed. Null with none.
  double weight = 1;  ///< Of its turns at the workers. The mean of a pool's is 1.
  /// Until so many more candidates are made anywhere, this cannot take a pool over its budget.
  double holds_for = INFINITY;
};

/// What a last duel, and the champion's time beside its baselines, should take.
double closing_seconds_of(const Search& search);

/// In order, the most that each search may have spent, as things stand. Whatever one of them then
/// takes, a pool stays within the sum of its budgets.
std::vector<Share> shares_of(const std::deque<Search>& searches);

}  // namespace cultivar
