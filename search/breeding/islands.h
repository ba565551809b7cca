#pragma once

#include <array>
#include <optional>

#include "population/selection.h"
#include "search/tuning/knob_search.h"

namespace cultivar {

/// When the next attempt may begin, on which island, and from which parents.
class Islands {
 public:
  Islands(const Journal& journal, KnobSearch& knobs);

  /// The island whose turn it is, once there is a place for an attempt and its parents are tuned
  /// and profiled.
  std::optional<unsigned> next();

  /// Those of the next attempt. `with_holes` keeps to the families that can be infilled.
  const Parents& parents(bool with_holes = false);
  /// Whether the next attempt is a draft, unless its model can only infill.
  bool is_draft_due();

  /// A parent that holds the next attempt up until its best has a profile, or null. A profile takes
  /// as long as many screens, and a family's best keeps changing, so none is made ahead of need.
  const Family* unprofiled();

 private:
  /// As `next`, but with no regard to profiles.
  std::optional<unsigned> vacant();
  /// Whether the search as a whole may have one more attempt under way.
  bool has_place();
  [[nodiscard]] bool has_place_on(unsigned island) const;
  /// The family in focus, or else all that are tuned.
  Families stock(bool with_holes);

  /// Choosing walks every family, so a choice stands until something other than a trial happens.
  struct Choice {
    std::array<std::size_t, 4> made_at;
    Parents parents;
  };

  const Journal& journal_;
  const Search& search_;
  KnobSearch& knobs_;
  std::array<std::optional<Choice>, 2> choices_;  ///< By `with_holes`.
};

}  // namespace cultivar
