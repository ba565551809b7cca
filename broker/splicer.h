#pragma once

#include <optional>
#include <vector>

#include "broker/genomes.h"

namespace cultivar {

/// Decides when the variants that are best on each workload are worth joining into one kernel.
class Splicer {
 public:
  Splicer(Journal& journal, Genomes& genomes)
      : journal_{journal}, search_{journal.search()}, genomes_{genomes} {}

  /// Whether the screens promise a gain from a table that has not been tried.
  bool has_plan();
  /// Whether the search has grown so much since the last that one should not wait for its end.
  [[nodiscard]] bool is_overdue() const;

  /// Records the planned splice. `has_plan` has just said that there is one.
  VariantId add_splice();

 private:
  using Table = std::vector<VariantId>;

  [[nodiscard]] std::optional<Table> choose_table() const;
  [[nodiscard]] std::vector<const Member*> spliceable(const Member& base) const;

  Journal& journal_;
  const Search& search_;
  Genomes& genomes_;
  std::size_t planned_after_ = 0;  ///< How many evaluations and steers there had been.
  std::optional<Table> plan_;
};

}  // namespace cultivar
