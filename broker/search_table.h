#pragma once

#include <deque>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "search/live_search.h"

namespace cultivar {

/// Every search of the store, by its id.
class SearchTable {
 public:
  SearchTable(Ledger& ledger, const FleetView& fleet);

  /// With those that were removed, so that a search's position is its id less one.
  [[nodiscard]] std::deque<LiveSearch>& all() { return searches_; }
  [[nodiscard]] const std::deque<LiveSearch>& all() const { return searches_; }
  /// Null if there is none, or it has been removed.
  [[nodiscard]] LiveSearch* find(SearchId id);
  /// Throws InputError there.
  [[nodiscard]] LiveSearch& at(SearchId id);
  /// Those of the task with this hash, on any device.
  [[nodiscard]] const std::vector<const Search*>& of_task(const std::string& hash) const;
  [[nodiscard]] FitBudget& fit_budget() { return fit_budget_; }

  /// Opens a search, or resumes the one that this task already has. These two throw InputError.
  SearchId submit(Submission::Reader submission, std::mt19937_64& random);
  void control(Control::Reader control);

 private:
  void index_tasks();

  Ledger& ledger_;
  const FleetView& fleet_;
  FitBudget fit_budget_;
  std::deque<LiveSearch> searches_;
  std::map<std::string, std::vector<const Search*>> by_task_;
};

}  // namespace cultivar
