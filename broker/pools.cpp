#include "broker/pools.h"

#include <algorithm>
#include <functional>

#include "broker/questions.h"
#include "protocol/fields.h"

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
  const Member* champion = search.champion();
  const double gap =
      champion == nullptr ? NAN : std::log(champion->latency_us() / search.survey->getBoundUs());
  const std::size_t barren = search.attempts.size() - search.last_win;
  return (std::isnan(gap) ? kUnknownHeadroom : std::clamp(gap, kLeastHeadroom, kMostHeadroom)) /
         (1 + (static_cast<double>(barren) / kPatience));
}

/// The part of the pool that is due to each of its active searches.
std::vector<std::pair<const Search*, double>> parts_of(const Pool& pool) {
  std::vector<std::pair<const Search*, double>> parts;
  double sum = 0;
  for (const Search* search : pool) {
    if (search->is_active()) sum += parts.emplace_back(search, headroom_of(*search)).second;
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
  return static_cast<double>(search.candidates() + search.open_questions.size());
}

void divide(const Pool& pool, std::vector<Share>& shares) {
  const auto candidates = purse_of(
      pool, [](const Search& each) { return each.plan->getBudget().getCandidates(); },
      committed_candidates);
  const auto dollars = purse_of(
      pool, [](const Search& each) { return each.plan->getBudget().getUsd(); }, committed_usd);
  const auto parts = parts_of(pool);
  for (const auto& [search, part] : parts) {
    Share& share = shares[search->id - 1];
    share.weight = part * static_cast<double>(parts.size());
    if (dollars) share.usd = std::max(dollars->allowance(part, committed_usd(*search)), 1e-12);
    if (!candidates) continue;
    share.candidates =
        std::max(std::lround(candidates->allowance(part, committed_candidates(*search))), 1L);
    // A planner keeps a place in hand for a splice.
    share.holds_for = candidates->unspent - 1;
  }
}

}  // namespace

std::vector<Share> shares_of(const std::deque<Search>& searches) {
  std::vector<Share> shares;
  std::map<std::string_view, Pool> pools;
  for (const Search& search : searches) {
    const Budget::Reader budget = search.plan->getBudget();
    shares.push_back({budget.getCandidates(), budget.getUsd()});
    if (search.plan->getPool().size() > 0 && search.settings().getPool()) {
      pools[view(search.plan->getPool())].push_back(&search);
    }
  }
  for (const auto& [name, pool] : pools) divide(pool, shares);
  return shares;
}

}  // namespace cultivar
