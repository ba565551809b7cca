#pragma once

#include "search/tuning/knob_search.h"
#include "search/work.h"

namespace cultivar {

/// Whom it must beat to be promoted, or null.
const VariantState* rival_of(const Search& search, const VariantState& claimant);
/// Whether the family's best is owed a duel.
bool has_claim(const Search& search, const Family& family);

/// Finds the variant that should next try for the title.
class TitleClaims {
 public:
  TitleClaims(const Search& search, KnobSearch& knobs);

  /// Null if there is none. In the closing phase, families that are not yet tuned may claim too.
  const VariantState* best(Phase phase);

 private:
  const Search& search_;
  KnobSearch& knobs_;
  FamilyIndex claims_;
};

}  // namespace cultivar
