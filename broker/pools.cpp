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

bool is_active(const Search& search) { return search.standing->getState() <= State::WAITING; }

double headroom_of(const Search& search) {
  const Member* champion = search.champion();
  const double gap =
      champion == nullptr ? NAN : std::log(champion->latency_us() / search.survey->getBoundUs());
  const auto& order = search.attempt_order;
  const auto barren = std::find_if(order.rbegin(), order.rend(),
                                   [&](const auto& id) { return search.attempts.at(id).won(); }) -
                      order.rbegin();
  return (std::isnan(gap) ? kUnknownHeadroom : std::clamp(gap, kLeastHeadroom, kMostHeadroom)) /
         (1 + (static_cast<double>(barren) / kPatience));
}

/// The part of the pool that is due to each of its active searches.
std::map<const Search*, double> parts_of(const Pool& pool) {
  std::map<const Search*, double> parts;
  double sum = 0;
  for (const Search* search : pool) {
    if (is_active(*search)) sum += parts[search] = headroom_of(*search);
  }
  for (auto& [search, part] : parts)
    part = (kEqualPart / static_cast<double>(parts.size())) + ((1 - kEqualPart) * part / sum);
  return parts;
}

/// Given a search and its part, what it may have spent. Empty unless all have such a budget.
std::function<double(const Search&, double)> divider(const Pool& pool, const Amount& budget,
                                                     const Amount& spent) {
  double unspent = 0;
  double open = 0;
  for (const Search* search : pool) {
    if (budget(*search) == 0) return {};
    // One that was stopped may be resumed, and keeps what is left of its own.
    const bool is_stopped = search->standing->getState() == State::STOPPED;
    const double given = is_stopped ? std::min(budget(*search), spent(*search)) : budget(*search);
    unspent += given - spent(*search);
    open += given - (is_active(*search) ? 0 : spent(*search));
  }
  return [=](const Search& search, double part) {
    return std::clamp(part * open, spent(search), spent(search) + std::max(unspent, 0.0));
  };
}

void divide(const Pool& pool, std::map<SearchId, Share>& shares) {
  const auto candidates = divider(
      pool, [](const Search& each) { return each.plan->getBudget().getCandidates(); },
      [](const Search& each) { return each.candidates() + each.open_questions.size(); });
  const auto dollars = divider(
      pool, [](const Search& each) { return each.plan->getBudget().getUsd(); }, committed_usd);
  const std::map<const Search*, double> parts = parts_of(pool);
  for (const auto& [search, part] : parts) {
    Share& share = shares[search->id];
    share.weight = part * static_cast<double>(parts.size());
    if (candidates) share.candidates = std::max(std::lround(candidates(*search, part)), 1L);
    if (dollars) share.usd = std::max(dollars(*search, part), 1e-12);
  }
}

}  // namespace

std::map<SearchId, Share> shares_of(const std::deque<Search>& searches) {
  std::map<SearchId, Share> shares;
  std::map<std::string_view, Pool> pools;
  for (const Search& search : searches) {
    const Budget::Reader budget = search.plan->getBudget();
    shares[search.id] = {budget.getCandidates(), budget.getUsd()};
    if (search.plan->getPool().size() > 0 && search.settings().getPool()) {
      pools[view(search.plan->getPool())].push_back(&search);
    }
  }
  for (const auto& [name, pool] : pools) divide(pool, shares);
  return shares;
}

}  // namespace cultivar
