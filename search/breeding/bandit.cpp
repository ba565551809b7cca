#include "search/breeding/bandit.h"

#include <algorithm>
#include <ranges>

#include "mutators/operators/operator.h"
#include "population/selection.h"

namespace cultivar {
namespace {

/// What works early in a search may not later, so each attempt fades those before it.
constexpr double kMemory = 0.98;
constexpr std::size_t kMostRemembered = 256;
constexpr double kOptimism = 0.5;
/// A win is worth 1.
constexpr double kForWorking = 0.1;
constexpr double kForBeatingParent = 0.4;
/// The device's time costs too, so even a free model counts as this share of the mean cost.
constexpr double kLeastCost = 0.1;

double reward_of(const Search& search, const Attempt& attempt) {
  if (attempt.won()) return 1;
  if (attempt.child == kNoVariant || search.family_of(attempt.child).best == kNoVariant) return 0;
  return has_gained(search, attempt) ? kForBeatingParent : kForWorking;
}

struct Arm {
  double asked = 0;  ///< Those still in flight count, so that concurrent choices spread out.
  double ended = 0;
  double reward = 0;
  double cost = 0;

  void add(const Search& search, const Attempt& attempt, double weight) {
    asked += weight;
    if (!attempt.conclusion) return;
    ended += weight;
    reward += weight * reward_of(search, attempt);
    cost += weight * (search.totals.unpriced ? static_cast<double>(attempt.tokens) : attempt.usd);
  }

  /// An upper bound on its yield, over the root of its relative cost.
  [[nodiscard]] double promise(const Arm& all) const {
    const double yield = (reward + kForWorking) / (ended + 1);
    const double doubt = kOptimism * std::sqrt(std::log(2 + all.asked) / (asked + 1));
    const double price = ended > 0 && all.cost > 0 ? (cost / ended) / (all.cost / all.ended) : 1;
    return (yield + doubt) / std::sqrt(std::max(price, kLeastCost));
  }
};

template <typename Key>
std::pair<std::map<Key, Arm>, Arm> arms_by(const Search& search, Key Attempt::* key) {
  std::map<Key, Arm> arms;
  Arm all;
  double weight = 1;
  for (const std::string& id :
       search.attempt_order | std::views::reverse | std::views::take(kMostRemembered)) {
    const Attempt& attempt = search.attempts.at(id);
    arms[attempt.*key].add(search, attempt, weight);
    all.add(search, attempt, weight);
    weight *= kMemory;
  }
  return {arms, all};
}

}  // namespace

const std::string& choose_model(const Search& search, const std::vector<std::string>& models) {
  if (!search.settings().getBandit()) return models[search.totals.questions % models.size()];
  const auto tally = arms_by(search, &Attempt::model);
  return *std::ranges::max_element(models, {}, [&](const std::string& model) {
    const auto arm = tally.first.find(model);
    return arm == tally.first.end() ? INFINITY : arm->second.promise(tally.second);
  });
}

std::map<Operator, double> operator_weights(const Search& search) {
  std::map<Operator, double> weights;
  for (const ModelOperator& each : model_operators()) {
    if (each.rate != nullptr) weights[each.id] = each.rate(search.settings());
  }
  if (!search.settings().getBandit()) return weights;
  auto [arms, all] = arms_by(search, &Attempt::op);
  for (auto& [op, weight] : weights) weight *= std::pow(arms[op].promise(all), 2);
  return weights;
}

}  // namespace cultivar
