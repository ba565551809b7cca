#pragma once

#include <map>
#include <optional>

#include "search/births.h"
#include "search/family_index.h"
#include "search/journal.h"
#include "search/tuning/fit_budget.h"
#include "search/tuning/untried_settings.h"

namespace cultivar {

/// Decides which family's knobs to try next, and when a family has had its share.
class KnobSearch {
 public:
  KnobSearch(Journal& journal, FitBudget& fit_budget);

  /// Whether the family has had its trials, so that its best may duel and breed.
  bool is_tuned(const Family& family);

  /// Whether the champion's family, which this is, has yet to have the further trials that it may.
  bool awaits_spare_trials(const Family& family);

  /// The family that most deserves another trial, or null. Once every family has had its share,
  /// spare device time goes to the champion's, and with no model to all of them.
  const Family* neediest();

  /// Whether a trial's screen may leave workloads out: not once it may be aiming at one of them.
  [[nodiscard]] bool may_be_sampled(const VariantState& member) const;

  /// Records the family's next trial. `neediest` has just returned it.
  VariantId add_trial(const Family& family);

 private:
  [[nodiscard]] std::size_t share_of(const Family& family) const;
  /// How many members the champion's family may reach. Zero if it gets no more than its share.
  [[nodiscard]] std::size_t most_with_spare_time(const Family& family) const;
  /// With no model there is nothing better to do, so no knobs count as flat.
  [[nodiscard]] bool is_flat(const Family& family) const;
  /// Past its share, two in three of a family's trials aim at one workload, for a splice to use.
  [[nodiscard]] std::optional<std::size_t> workload_in_focus(const Family& family) const;
  UntriedSettings& trials_of(const Family& family);
  bool can_grow(const Family& family);
  const Family* spare_time_family();

  Journal& journal_;
  const Search& search_;
  FitBudget& fit_budget_;
  std::map<VariantId, UntriedSettings> trials_;
  FamilyIndex under_share_;
  FamilyIndex growing_;
};

}  // namespace cultivar
