#pragma once

#include <optional>
#include <string>

#include "search/fleet_view.h"
#include "search/journal.h"

namespace cultivar {

/// Whether a search has devices, and which. It also runs the search's clock.
class Placement {
 public:
  Placement(Journal& journal, const FleetView& fleet)
      : journal_{journal}, search_{journal.search()}, fleet_{fleet} {}

  /// The search's clock starts once some worker offers its device.
  void pass_time(Seconds elapsed);
  [[nodiscard]] bool is_served() const { return unserved_ == Seconds{0}; }
  /// Whether no device has had a job of it.
  [[nodiscard]] bool is_unreached() const;
  /// Why no device serves it, once that has lasted. Otherwise empty.
  [[nodiscard]] std::string lack_of_device() const;

  /// Moves the search to another fingerprint of its class, once the fleet has moved there, and
  /// returns words for the user.
  std::optional<std::string> follow_fleet(Instant now);

  /// How long ago this was first asked. After a restart, workers need time to be heard from.
  Seconds since_first_offer(Instant now);

 private:
  Journal& journal_;
  const Search& search_;
  const FleetView& fleet_;
  std::optional<Instant> first_offered_;
  std::optional<Instant> outnumbered_since_;
  Seconds unserved_{0};  ///< How long it has had no device.
  bool was_served_ = false;
};

}  // namespace cultivar
