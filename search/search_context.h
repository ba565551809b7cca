#pragma once

#include "search/breeding/attempt_planner.h"
#include "search/breeding/model_choice.h"
#include "search/placement.h"
#include "search/splicer.h"
#include "search/title_claims.h"

namespace cultivar {

/// What the work sources of one search share. None of it is stored: it is made again from the log
/// whenever a broker starts or the search is resumed.
struct SearchContext {
  Journal& journal;
  const FleetView& fleet;
  Placement& placement;
  FitBudget& fit_budget;

  const Search& search = journal.search();
  SearchBudget budget{journal, fleet};
  Retries retries;
  ModelChoice models{search, retries, budget};
  KnobSearch knobs{journal, fit_budget};
  Islands islands{journal, knobs};
  TitleClaims claims{search, knobs};
  Splicer splicer{journal};

  /// Whether it may make one more candidate, besides a splice that is planned.
  bool has_room() { return budget.has_places(2) || (budget.has_places(1) && !splicer.has_plan()); }
};

}  // namespace cultivar
