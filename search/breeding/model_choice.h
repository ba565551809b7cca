#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "search/budget.h"
#include "search/retries.h"

namespace cultivar {

/// Which of a search's models it still asks.
class ModelChoice {
 public:
  ModelChoice(const Search& search, const Retries& retries, const SearchBudget& budget)
      : search_{search}, retries_{retries}, budget_{budget} {}

  [[nodiscard]] std::optional<std::string> why_given_up(const std::string& model) const;
  /// Those of the plan that are not given up. None, if those that could write a kernel all are.
  [[nodiscard]] std::vector<std::string> left() const;
  /// Those left that are not ailing or, if none of them can write a kernel, all that are left.
  [[nodiscard]] std::vector<std::string> to_ask() const;
  /// Those of them that a worker has.
  [[nodiscard]] std::vector<std::string> to_ask_of(const std::vector<std::string>& offered) const;
  [[nodiscard]] bool waits_for_ailing_model() const;
  /// Why the search writes no more questions, whatever its budgets.
  [[nodiscard]] std::optional<std::string> brake() const;
  /// Words for the user on a model that has been given up since this was last asked.
  std::optional<std::string> news();

 private:
  const Search& search_;
  const Retries& retries_;
  const SearchBudget& budget_;
  std::set<std::string> told_of_;
};

/// Whether none of the search's models can write a whole kernel.
bool all_only_infill(const Search& search);

}  // namespace cultivar
