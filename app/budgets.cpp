#include "app/budgets.h"

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {

Record<Budget> budget_of(const Budgets& budgets, std::size_t searches) {
  return Record<Budget>::build([&](Budget::Builder budget) {
    budget.setSeconds(budgets.time.count());
    budget.setCandidates(budgets.candidates);
    budget.setUsd(budgets.usd_per_task + (budgets.usd / static_cast<double>(searches)));
  });
}

std::optional<std::string> new_pool(Budget::Reader budget, std::size_t searches) {
  if (searches > 1) return fmt::format("{:016x}", secret_number());
  return budget.getUsd() > 0 ? std::optional{""} : std::nullopt;
}

void share_budgets(std::vector<Record<Submission>>& submissions, const Budgets& budgets,
                   std::size_t tasks) {
  if (submissions.empty()) return;
  const Record<Budget> budget = budget_of(budgets, submissions.size());
  const std::optional<std::string> pool = new_pool(*budget, tasks);
  for (Record<Submission>& each : submissions) {
    each = each.with([&](Submission::Builder pooled) {
      pooled.setBudget(*budget);
      // Each class has a pool of its own, since one's devices cannot spend what another's leave.
      if (pool) pooled.setPool(pool->empty() ? "" : *pool + str(each->getDeviceClass()));
    });
  }
}

void tell_spending_limit(Overview::Reader overview, const std::set<SearchId>& named) {
  std::set<std::string_view> pools;
  for (const Summary::Reader search : overview.getSearches()) {
    if (named.contains(search.getSearch()) && search.getPooled())
      pools.insert(view(search.getPool()));
  }
  double limit = 0;
  double spent = 0;
  double reserved = 0;
  for (const Summary::Reader search : overview.getSearches()) {
    const bool may_lend = pools.contains(view(search.getPool())) && search.getBudget().getUsd() > 0;
    if (!named.contains(search.getSearch()) && !may_lend) continue;
    if (search.getModels().size() == 0) continue;
    limit += search.getBudget().getUsd() > 0 ? search.getBudget().getUsd() : INFINITY;
    spent += std::fmax(search.getUsd(), 0);
    reserved += search.getReservedUsd();
  }
  if (std::isinf(limit)) {
    note("nothing limits what its models may cost; --usd does");
  } else if (limit > 0) {
    note("its models may cost at most {} in all{}{}", format_dollars(limit),
         spent > 0 ? fmt::format(", of which {} is spent", format_dollars(spent)) : "",
         reserved > 0 ? fmt::format("; {} is held for calls that have had no reply",
                                    format_dollars(reserved))
                      : "");
  }
}

}  // namespace cultivar
