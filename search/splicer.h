#pragma once

#include <optional>
#include <vector>

#include "search/births.h"

namespace cultivar {

/// Decides when the variants that are best on each workload are worth joining into one kernel.
class Splicer {
 public:
  explicit Splicer(Journal& journal) : journal_{journal}, search_{journal.search()} {}

  /// Whether the screens promise a gain from a table that has not been tried.
  bool has_plan();
  /// Whether it has a plan, and the search has grown so much that this should not wait for its end.
  bool is_overdue();

  /// Records the planned splice. `has_plan` has just said that there is one.
  VariantId add_splice();

 private:
  using Table = std::vector<VariantId>;

  [[nodiscard]] std::optional<Table> choose_table() const;
  [[nodiscard]] std::vector<const VariantState*> spliceable(const VariantState& base) const;

  Journal& journal_;
  const Search& search_;
  std::size_t planned_after_ = 0;  ///< How many evaluations and full refreshes there had been.
  std::size_t next_look_ = 0;      ///< The search's size when it is next worth looking for a plan.
  std::optional<Table> plan_;
};

}  // namespace cultivar
