#include "search/title_claims.h"

#include <algorithm>
#include <cmath>

namespace cultivar {
namespace {

/// A screen must show this much gain before the device spends a duel on it.
constexpr double kLeadForDuel = 0.005;
/// A family earns another lost duel with this many trials, which bounds what noise can cost.
constexpr unsigned kTrialsPerLostDuel = 48;
/// Once its time is up, a search holds this many more duels, besides a splice's.
constexpr unsigned kMostLateDuels = 2;

/// Whether it is another setting of the champion's, with a lead that takes a long duel to show.
bool is_small_refinement(const Search& search, const VariantState& claimant) {
  constexpr double kSmallLead = 0.02;
  const VariantState* champion = search.incumbent();
  // The best of many screens is a lucky one, and so was the champion's.
  return champion != nullptr &&
         &search.family_of(champion->id()) == &search.family_of(claimant.id()) &&
         claimant.latency_us() >
             (1 - kSmallLead) * std::fmin(champion->latency_us(), champion->screen_us);
}

/// Whether a model may well replace the champion soon.
bool expects_wins(const Search& search) {
  constexpr std::size_t kPatientAttempts = 8;
  return search.has_models() && search.concluded_attempts() < search.last_win + kPatientAttempts;
}

}  // namespace

const VariantState* rival_of(const Search& search, const VariantState& claimant) {
  return claimant.is_splice() ? search.champion() : search.incumbent();
}

bool has_claim(const Search& search, const Family& family) {
  if (family.best == kNoVariant || search.learns()) return false;
  const VariantState& best = search.members.at(family.best);
  const VariantState* champion = rival_of(search, best);
  if (champion == nullptr) return true;
  if (search.late_duels >= kMostLateDuels && !best.is_splice()) return false;
  const bool beaten = best.beaten_by != kNoVariant && search.members.at(best.beaten_by).passed();
  return !beaten && best.latency_us() < (1 - kLeadForDuel) * champion->latency_us() &&
         family.lost_duels <= family.judged / kTrialsPerLostDuel;
}

TitleClaims::TitleClaims(const Search& search, KnobSearch& knobs)
    : search_{search},
      knobs_{knobs},
      claims_{search, [&search](const Family& family) { return has_claim(search, family); }} {}

const VariantState* TitleClaims::best(Phase phase) {
  const bool is_vacant = search_.incumbent() == nullptr;
  // The first champion is the user's best kernel as it was written, which is then the baseline.
  const auto is_pending = [&](VariantId id) { return search_.unscreened.contains(id); };
  if ((is_vacant && std::ranges::any_of(search_.starts, is_pending)) || search_.is_revising())
    return nullptr;
  const VariantState* claimant = is_vacant ? search_.best_start() : nullptr;
  if (claimant != nullptr) return claimant;
  for (const auto& [id, family] : claims_.families()) {
    if (phase == Phase::searching && !knobs_.is_tuned(*family)) continue;
    const VariantState& own = search_.members.at(family->best);
    if (phase == Phase::searching && is_small_refinement(search_, own) &&
        (expects_wins(search_) || knobs_.awaits_spare_trials(*family)))
      continue;
    if (claimant == nullptr || own.latency_us() < claimant->latency_us()) claimant = &own;
  }
  return claimant;
}

}  // namespace cultivar
