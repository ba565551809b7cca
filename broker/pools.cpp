#include "broker/pools.h"

#include <algorithm>
#include <functional>

#include "protocol/fields.h"
#include "tasks/model/region.h"

namespace cultivar {
namespace {

using Pool = std::vector<const Search*>;
using Amount = std::function<double(const Search&)>;

/// This much is shared equally, since a bound can mislead.
constexpr double kEqualPart = 1.0 / 3;
/// Headroom is the logarithm of the champion's latency over the bound.
constexpr double kLeastHeadroom = 0.05;
constexpr double kMostHeadroom = 2;
constexpr double kUnknownHeadroom = 1;
/// So many attempts in a row with no win halve it.
constexpr double kPatience = 20;

double headroom_of(const Search& search) {
  const VariantState* champion = search.champion();
  const double gap =
      champion == nullptr ? NAN : std::log(champion->latency_us() / search.survey->getBoundUs());
  return std::isnan(gap) ? kUnknownHeadroom : std::clamp(gap, kLeastHeadroom, kMostHeadroom);
}

/// What a model would save if this region of it ran at its bound. Empty for a task that is no
/// region, or has no champion.
std::optional<double> savable_us(const Search& search) {
  if (search.champion() == nullptr || !region_pattern(*search.task)) return std::nullopt;
  double latency = search.champion()->latency_us();
  if (search.compiled->getVerdict() == Verdict::PASS)
    latency = std::fmin(latency, search.compiled->getLatencyUs());
  const double bound = search.survey->getBoundUs();
  const double gap = std::isnan(bound) ? latency / 2 : latency - bound;
  return calls_in_model(*search.task) * std::max(gap, kLeastHeadroom * latency);
}

/// The part of the pool that is due to each of its active searches.
std::vector<std::pair<const Search*, double>> parts_of(const Pool& pool) {
  std::vector<std::pair<const Search*, double>> parts;
  double regions = 0;
  double savable_in_all = 0;
  for (const Search* search : pool) {
    if (!search->is_active()) continue;
    const std::optional<double> savable = savable_us(*search);
    regions += savable ? 1 : 0;
    savable_in_all += parts.emplace_back(search, savable.value_or(0)).second;
  }
  double sum = 0;
  for (auto& [search, part] : parts) {
    // The average region counts as much as a task whose headroom is unknown.
    part = part > 0 ? kUnknownHeadroom * regions * part / savable_in_all : headroom_of(*search);
    part /= 1 + (static_cast<double>(search->attempts.size() - search->last_win) / kPatience);
    sum += part;
  }
  for (auto& [search, part] : parts)
    part = (kEqualPart / static_cast<double>(parts.size())) + ((1 - kEqualPart) * part / sum);
  return parts;
}

/// One kind of a pool's budget.
struct Purse {
  double unspent = 0;
  double open = 0;  ///< What its active searches have between them, spent or not.

  [[nodiscard]] double allowance(double part, double spent) const {
    return std::clamp(part * open, spent, spent + std::max(unspent, 0.0));
  }
};

/// Empty unless all have such a budget.
std::optional<Purse> purse_of(const Pool& pool, const Amount& budget, const Amount& spent) {
  double unspent = 0;
  double open = 0;
  for (const Search* search : pool) {
    if (budget(*search) == 0) return std::nullopt;
    // One that was stopped may be resumed, and keeps what is left of its own.
    const State state = search->standing->getState();
    const bool is_stopped = state == State::STOPPED || state == State::PAUSED;
    const double given = is_stopped ? std::min(budget(*search), spent(*search)) : budget(*search);
    unspent += given - spent(*search);
    open += given - (search->is_active() ? 0 : spent(*search));
  }
  return Purse{unspent, open};
}

double committed_candidates(const Search& search) {
  return static_cast<double>(search.candidates() + search.kept_places());
}

bool holds_reservation(const Search* search) {
  return search->is_active() && search->committed_usd() > search->totals.usd;
}

/// What holds for searches that were submitted together, whether or not they share their budgets.
void sum_up(const Pool& pool, std::vector<Share>& shares) {
  double closing = 0;
  const auto streaks = std::make_shared<Streaks>();
  for (const Search* search : pool) {
    closing += closing_seconds_of(*search);
    for (const auto& [model, own] : search->streaks) {
      Streak& all = (*streaks)[model];
      if (all.last_failure.empty()) all.last_failure = own.last_failure;
      all.useless += own.useless;
      all.has_helped |= own.has_helped;
    }
  }
  for (const Search* search : pool) {
    shares[search->id - 1].closing_seconds = closing;
    shares[search->id - 1].streaks = streaks;
  }
}

void divide(const Pool& pool, double overdraft, std::vector<Share>& shares) {
  const auto candidates = purse_of(
      pool, [](const Search& each) { return each.plan->getBudget().getCandidates(); },
      committed_candidates);
  auto dollars = purse_of(
      pool, [](const Search& each) { return each.plan->getBudget().getUsd(); },
      &Search::committed_usd);
  if (dollars) dollars = Purse{dollars->unspent - overdraft, dollars->open - overdraft};
  const auto holders = std::ranges::count_if(pool, holds_reservation);
  const auto parts = parts_of(pool);
  for (const auto& [search, part] : parts) {
    Share& share = shares[search->id - 1];
    share.weight = part * static_cast<double>(parts.size());
    if (dollars) {
      share.usd = std::max(search->committed_usd() + std::max(dollars->unspent, 0.0), 1e-12);
      // With nothing left there is nothing to wait for.
      if (dollars->unspent > 0 && parts.size() > 1) share.usd_due = part * dollars->open;
      share.may_get_usd = holders > (holds_reservation(search) ? 1 : 0);
    }
    if (!candidates) continue;
    share.candidates =
        std::max(std::lround(candidates->allowance(part, committed_candidates(*search))), 1L);
    // A search keeps a place in hand for a splice.
    share.holds_for = candidates->unspent - 1;
  }
}

/// Searches that have stopped sharing still owe their pool what they borrowed while they did.
void cap_dollars(const Pool& pool, double overdraft, std::vector<Share>& shares) {
  double left = -overdraft;
  for (const Search* search : pool) {
    if (search->plan->getBudget().getUsd() == 0) return;
    left += search->plan->getBudget().getUsd() - search->committed_usd();
  }
  for (const Search* search : pool) {
    double& usd = shares[search->id - 1].usd;
    usd = std::min(usd, std::max(search->committed_usd() + std::max(left, 0.0), 1e-12));
  }
}

}  // namespace

std::vector<Share> shares_of(const std::deque<Search>& searches) {
  std::vector<Share> shares;
  std::map<std::string_view, Pool> pools;
  std::map<std::string_view, double> overdrafts;
  for (const Search& search : searches) {
    const Budget::Reader budget = search.plan->getBudget();
    shares.push_back({.candidates = budget.getCandidates(),
                      .usd = budget.getUsd(),
                      .closing_seconds = closing_seconds_of(search)});
    if (search.plan->getPool().size() > 0) pools[view(search.plan->getPool())].push_back(&search);
    for (const auto& [pool, usd] : search.overdrafts) overdrafts[pool] += usd;
  }
  for (const auto& [name, pool] : pools) {
    sum_up(pool, shares);
    Pool sharing = pool;
    std::erase_if(sharing, [](const Search* each) { return !each->settings().getPool(); });
    divide(sharing, overdrafts[name], shares);
    if (sharing.size() < pool.size()) cap_dollars(pool, overdrafts[name], shares);
  }
  return shares;
}

}  // namespace cultivar
