#pragma once

#include <memory>
#include <optional>
#include <string>

#include "search/fleet_view.h"
#include "search/journal.h"

namespace cultivar {

/// What a search may spend, as its pool stands.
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

/// Holds one search to its time, and to its share of candidates and dollars.
class SearchBudget {
 public:
  SearchBudget(const Journal& journal, const FleetView& fleet)
      : journal_{journal}, search_{journal.search()}, fleet_{fleet} {}

  [[nodiscard]] const Share& share() const { return share_; }
  void set_share(const Share& share);
  /// It rises when a new share or the deadline changes what the search may do.
  [[nodiscard]] std::size_t version() const { return version_; }

  /// Once only so much time is left as closing should take, the time counts as spent.
  void check_deadline();
  /// Says which budget is spent, if that of time or of candidates is.
  [[nodiscard]] std::optional<std::string> spent() const;
  [[nodiscard]] bool is_closing() const { return is_closing_; }
  /// Whether even the work that is under way should be dropped.
  [[nodiscard]] bool is_overdue() const;

  /// Whether it may make so many more candidates.
  [[nodiscard]] bool has_places(std::size_t count) const;

  /// Whether the dollars cover a call that reserves this much, which is NaN with no price.
  bool covers(double reservation);
  /// What the last call that was refused would reserve, while that is still too much. Else zero.
  [[nodiscard]] double uncovered_usd() const;
  /// Whether it asks nothing for now, but the rest of its pool may yet leave it dollars.
  [[nodiscard]] bool waits_for_dollars() const;

 private:
  [[nodiscard]] bool is_time_to_close() const;

  const Journal& journal_;
  const Search& search_;
  const FleetView& fleet_;
  Share share_;
  std::size_t version_ = 0;
  bool is_closing_ = false;
  double refused_usd_ = 0;
};

}  // namespace cultivar
