#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/requests.h"
#include "population/search.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// For each of so many searches.
Record<Budget> budget_of(const Budgets& budgets, std::size_t searches);
/// The pool that a command makes of its searches, which no earlier one can join. A lone search
/// that is given dollars leaves its pool for none, and otherwise stays.
std::optional<std::string> new_pool(Budget::Reader budget, std::size_t searches);
/// Gives each its part of the budgets, and its pool.
void share_budgets(std::vector<Record<Submission>>& submissions, const Budgets& budgets,
                   std::size_t tasks);
/// Of the `named` searches, with what others in their pools may leave them.
void tell_spending_limit(Overview::Reader overview, const std::set<SearchId>& named);

/// A running broker is given new budgets one search at a time. In this order, a pool that is not
/// yet whole never has more dollars left than the whole one will.
template <typename T, typename Spent>
void put_most_spent_first(std::vector<T>& searches, Spent spent) {
  std::ranges::stable_sort(searches, std::greater{},
                           [&](const T& each) { return std::fmax(spent(each), 0); });
}

}  // namespace cultivar
