#pragma once

#include <vector>

#include "search/tuning/knob_search.h"

namespace cultivar {

using Families = std::vector<const Family*>;

/// Which families each island may breed from, and when it is ready to.
class Islands {
 public:
  Islands(const Search& search, KnobSearch& knobs);

  /// Whether it may begin another attempt, since its parents are tuned and profiled.
  bool is_ready(unsigned island);
  /// The tuned families that it may breed from. `with_holes` keeps those that can be infilled.
  Families stock_of(unsigned number, bool with_holes = false);
  Families tuned_families();

  /// A family that holds an island up until its best has a profile, or null. A profile takes as
  /// long as many screens, and a family's best keeps changing, so none is made ahead of need.
  const Family* unprofiled();

 private:
  /// Whether it may have one more attempt under way.
  [[nodiscard]] bool has_free_place(unsigned island) const;
  /// The family in focus; or the line of a sheltered draft; or the island's own and the starts.
  [[nodiscard]] bool is_stock(const Family& family, unsigned number) const;

  const Search& search_;
  KnobSearch& knobs_;
  FamilyIndex unprofiled_;
};

}  // namespace cultivar
