#include "search/tuning/knob_search.h"

#include "search/tuning/stopping_rule.h"
#include "tasks/shapes/objective.h"

namespace cultivar {
namespace {

/// A family still this many times slower than the champion gets a third of the usual trials.
constexpr double kFarBehind = 1.5;
/// With a model, the champion's family may have this many shares, in the device's idle time.
constexpr std::size_t kChampionShares = 3;

}  // namespace

KnobSearch::KnobSearch(Journal& journal, FitBudget& fit_budget)
    : journal_{journal},
      search_{journal.search()},
      fit_budget_{fit_budget},
      under_share_{search_,
                   [this](const Family& family) {
                     return family.best != kNoVariant && family.members.size() < share_of(family) &&
                            can_grow(family);
                   }},
      growing_{search_, [this](const Family& family) {
                 return family.best != kNoVariant && can_grow(family);
               }} {}

std::size_t KnobSearch::share_of(const Family& family) const {
  const VariantState* champion = search_.incumbent();
  const bool far_behind = champion != nullptr && search_.members.at(family.best).latency_us() >
                                                     kFarBehind * champion->latency_us();
  const std::size_t share = 1 + (search_.settings().getKnobTrials() / (far_behind ? 3 : 1));
  if (is_flat(family)) return std::min(share, kFewestProbed);
  const bool may_prove_flat = search_.has_models() && may_have_flat_knobs(search_, family);
  return may_prove_flat ? std::min(share, kMostProbed) : share;
}

bool KnobSearch::is_flat(const Family& family) const {
  return search_.has_models() && has_flat_knobs(search_, family);
}

bool KnobSearch::is_tuned(const Family& family) {
  const bool settled = family.judged == family.members.size();
  if (family.best == kNoVariant || search_.learns()) return settled;
  return family.judged >= share_of(family) || (settled && !can_grow(family));
}

std::size_t KnobSearch::most_with_spare_time(const Family& family) const {
  const bool gets_more = search_.settings().getKnobTrials() > 0 && !is_flat(family);
  return gets_more ? kChampionShares * share_of(family) : 0;
}

bool KnobSearch::awaits_spare_trials(const Family& family) {
  return family.judged < most_with_spare_time(family) &&
         (family.judged < family.members.size() || can_grow(family));
}

bool KnobSearch::may_be_sampled(const VariantState& member) const {
  const std::vector<VariantId>& members = search_.family_of(member.id()).members;
  const std::size_t share = search_.settings().getKnobTrials();
  return member.id() != members.front() &&
         (!search_.settings().getSplice() || members.size() <= share ||
          member.id() <= members[share]);
}

const Family* KnobSearch::neediest() {
  if (search_.learns()) return nullptr;
  const auto pending = [](const Family* family) { return family->members.size() - family->judged; };
  const Family* needy = nullptr;
  // Spread over the families, each trial is chosen knowing more of the ones before it.
  for (const auto& [id, family] : under_share_.families()) {
    if ((needy == nullptr || pending(family) < pending(needy)) && can_grow(*family)) needy = family;
  }
  return needy != nullptr ? needy : spare_time_family();
}

const Family* KnobSearch::spare_time_family() {
  if (search_.settings().getKnobTrials() == 0) return nullptr;
  if (search_.has_models()) {
    if (search_.incumbent() == nullptr) return nullptr;
    const Family& family = search_.family_of(search_.incumbent_id);
    const bool may_grow = family.best != kNoVariant && is_tuned(family) &&
                          family.members.size() < most_with_spare_time(family);
    return may_grow && can_grow(family) ? &family : nullptr;
  }
  const Family* smallest = nullptr;
  for (const auto& [id, family] : growing_.families()) {
    const bool is_smaller =
        smallest == nullptr || family->members.size() < smallest->members.size();
    if (is_smaller && can_grow(*family)) smallest = family;
  }
  return smallest;
}

std::optional<std::size_t> KnobSearch::workload_in_focus(const Family& family) const {
  const std::size_t size = family.members.size();
  if (!search_.settings().getSplice() || size <= search_.settings().getKnobTrials() ||
      size % 3 == 0)
    return std::nullopt;
  const std::vector<unsigned> ranked = ranked_workloads(*search_.task);
  return ranked.at((size - (size / 3)) % ranked.size());
}

UntriedSettings& KnobSearch::trials_of(const Family& family) {
  return trials_.try_emplace(family.id(), search_, family, family.space()).first->second;
}

bool KnobSearch::can_grow(const Family& family) {
  return !family.space().knobs().empty() && trials_of(family).spare(journal_.seed());
}

VariantId KnobSearch::add_trial(const Family& family) {
  UntriedSettings& trials = trials_of(family);
  std::optional<UntriedSettings::Choice> choice;
  if (fit_budget_.allows_fit()) choice = trials.guided(workload_in_focus(family), journal_.seed());
  if (!choice) choice = trials.spare(journal_.seed());
  return add_to_family(journal_, family, Operator::KNOB, choice.value().setting, choice->identity);
}

}  // namespace cultivar
