#include "population/selection.h"

#include <algorithm>
#include <set>

#include "support/split_mix.h"

namespace cultivar {
namespace {

constexpr double kLeastGain = 1.01;
/// A tip ranks as if its latency were multiplied by (1 + attempts / kAttemptScale) to this power.
constexpr double kAttemptPenalty = 0.2;
constexpr double kAttemptScale = 4;
/// After so many attempts on a tip, some go to the kernels beside it.
constexpr std::size_t kAttemptsBeforeDetour = 8;
/// A longer search can afford more patience, so shelter grows by its setting with each so many.
constexpr std::size_t kAttemptsPerShelter = 100;
constexpr double kSlowestPartner = 2;

double latency_of(const Search& search, const Family& family) {
  return family.best == kNoVariant ? NAN : search.members.at(family.best).latency_us();
}

bool is_owed_attempts(const Search& search, const Family& family) {
  const std::size_t shelter = search.settings().getShelter();
  return family.attempts.size() <
         shelter + (shelter * search.attempts.size() / kAttemptsPerShelter);
}

/// Null for a draft or a starting kernel.
const Family* first_parent_of(const Search& search, const Family& family) {
  const Attempt* origin = search.attempt_behind(family.id());
  return origin == nullptr || origin->parents.empty() ? nullptr
                                                      : &search.family_of(origin->parents[0]);
}

bool is_gain_on(const Search& search, const Family& family, const Family& parent) {
  return latency_of(search, family) * (family.crowned ? 1 : kLeastGain) <
         latency_of(search, parent);
}

/// Of those on its parent, where attempts ran side by side.
bool is_greatest_gain(const Search& search, const Family& family) {
  const Family& parent = *first_parent_of(search, family);
  const auto did_better = [&](const std::string& id) {
    const VariantId child = search.attempts.at(id).child;
    return child != kNoVariant &&
           latency_of(search, search.family_of(child)) < latency_of(search, family);
  };
  return is_gain_on(search, family, parent) && std::ranges::none_of(parent.attempts, did_better);
}

/// The stock's drafts, starting kernels and gains, less those on which a child has gained.
Families tips_of(const Search& search, const Families& stock) {
  const std::set<const Family*> stocked{stock.begin(), stock.end()};
  std::set<const Family*> passed_over;
  for (const Family* family : stock) {
    const Family* parent = first_parent_of(search, *family);
    const Attempt* origin = search.attempt_behind(family->id());
    // An agent's best try stands for its whole session.
    if (origin != nullptr && origin->conclusion && !origin->tries.empty() &&
        origin->child != family->id() && stocked.contains(&search.family_of(origin->child))) {
      passed_over.insert(family);
    } else if (stocked.contains(parent)) {
      passed_over.insert(is_gain_on(search, *family, *parent) ? parent : family);
    }
  }
  if (search.incumbent() != nullptr) passed_over.erase(&search.family_of(search.incumbent_id));
  Families tips = stock;
  std::erase_if(tips, [&](const Family* family) { return passed_over.contains(family); });
  return tips;
}

/// The tip's parent, in case its own gain rules out greater ones, or a child of it that gained
/// nothing, in case that was the first half of a gain.
const Family* beside(const Search& search, const Families& stock, const Family& tip,
                     SplitMix& random) {
  const bool goes_back = random() % 2 == 0;
  Families near = stock;
  std::erase_if(near, [&](const Family* family) {
    return goes_back ? family != first_parent_of(search, tip)
                     : first_parent_of(search, *family) != &tip;
  });
  return near.empty() ? &tip : near[random() % near.size()];
}

/// The family, and all that went into it.
std::set<const Family*> ancestry_of(const Search& search, const Family& family) {
  std::set<const Family*> ancestry;
  for (Families open{&family}; !open.empty();) {
    const Family* next = open.back();
    open.pop_back();
    const Attempt* origin = search.attempt_behind(next->id());
    if (!ancestry.insert(next).second || origin == nullptr) continue;
    for (const VariantId parent : origin->parents) open.push_back(&search.family_of(parent));
  }
  return ancestry;
}

/// The fastest tip that has neither gone into `first` nor been a partner before.
const Family* partner_for(const Search& search, Families tips, const Family& first) {
  std::set<const Family*> used = ancestry_of(search, first);
  for (const auto& [id, attempt] : search.attempts) {
    if (attempt.parents.size() > 1) used.insert(&search.family_of(attempt.parents[1]));
  }
  const auto latency = [&](const Family* family) { return latency_of(search, *family); };
  std::erase_if(tips, [&](const Family* tip) {
    return used.contains(tip) || tip->kernel->getLanguage() != first.kernel->getLanguage() ||
           latency(tip) > kSlowestPartner * latency(&first);
  });
  return tips.empty() ? nullptr : std::ranges::min(tips, {}, latency);
}

}  // namespace

bool has_gained(const Search& search, const Attempt& attempt) {
  return attempt.child != kNoVariant && !attempt.parents.empty() &&
         is_gain_on(search, search.family_of(attempt.child), search.family_of(attempt.parents[0]));
}

bool is_sheltered(const Search& search, const Family& family) {
  const Attempt* origin = search.attempt_behind(family.id());
  return origin != nullptr && !family.crowned && is_owed_attempts(search, family) &&
         (origin->follows_plateau || (origin->sheltered && is_greatest_gain(search, family)));
}

Parents choose_parents(const Search& search, const Families& stock, std::uint64_t seed) {
  if (stock.empty()) return {};
  const Families tips = tips_of(search, stock);
  const auto rank = [&](const Family* tip) {
    const auto attempts = static_cast<double>(tip->attempts.size());
    const bool is_new_champion = tip->crowned && is_owed_attempts(search, *tip);
    return std::pair{
        !is_new_champion && !is_sheltered(search, *tip),
        latency_of(search, *tip) * std::pow(1 + (attempts / kAttemptScale), kAttemptPenalty)};
  };
  const Family& tip = *std::ranges::min(tips, {}, rank);
  if (is_sheltered(search, tip)) return {&tip};
  SplitMix random{seed};
  if (tip.attempts.size() >= kAttemptsBeforeDetour && random() % 2 == 0)
    return {beside(search, stock, tip, random)};
  return {&tip,
          search.settings().getCrossoverRate() > 0 ? partner_for(search, tips, tip) : nullptr};
}

}  // namespace cultivar
