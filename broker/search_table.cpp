#include "broker/search_table.h"

#include "search/admission.h"
#include "support/lookup.h"

namespace cultivar {

SearchTable::SearchTable(Ledger& ledger, const FleetView& fleet) : ledger_{ledger}, fleet_{fleet} {
  for (const Search& search : ledger.population().all_searches())
    searches_.emplace_back(ledger_, search.id, fleet_, fit_budget_);
  index_tasks();
}

void SearchTable::index_tasks() {
  by_task_.clear();
  for (const Search& search : ledger_.population().searches())
    by_task_[search.task_hash].push_back(&search);
}

LiveSearch* SearchTable::find(SearchId id) {
  const bool exists = id >= 1 && id <= searches_.size() && !searches_[id - 1].search().is_removed;
  return exists ? &searches_[id - 1] : nullptr;
}

LiveSearch& SearchTable::at(SearchId id) {
  if (LiveSearch* found = find(id)) return *found;
  throw InputError{"there is no search {}; `cultivar status` lists them", id};
}

const std::vector<const Search*>& SearchTable::of_task(const std::string& hash) const {
  return at_or_default(by_task_, hash);
}

SearchId SearchTable::submit(Submission::Reader submission, std::mt19937_64& random) {
  const Search* known = check_submission(ledger_.population(), submission);
  const auto id = static_cast<SearchId>(known != nullptr ? known->id : searches_.size() + 1);
  if (known == nullptr || known->seats.empty()) {
    open_search(ledger_, id, submission, static_cast<std::uint32_t>(random()));
    index_tasks();
  }
  if (known == nullptr) searches_.emplace_back(ledger_, id, fleet_, fit_budget_);
  searches_[id - 1].adopt(submission);
  return id;
}

void SearchTable::control(Control::Reader control) {
  at(control.getSearch()).control(control);
  if (control.getAction() == Control::Action::REMOVE) index_tasks();
}

}  // namespace cultivar
