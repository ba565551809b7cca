#include "broker/sweep.h"

#include <algorithm>

#include "mutators/identity.h"
#include "mutators/tuner.h"
#include "protocol/fields.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

/// A family still this many times slower than the champion gets a third of the usual trials.
constexpr double kFarBehind = 1.5;
/// With a model, the champion's family may have this many shares, in the device's idle time.
constexpr std::size_t kChampionShares = 3;

}  // namespace

std::size_t Sweep::share_of(const Family& family) const {
  const Member* champion = search_.incumbent();
  const bool far_behind = champion != nullptr && search_.members.at(family.best).latency_us() >
                                                     kFarBehind * champion->latency_us();
  return 1 + (search_.settings().getKnobTrials() / (far_behind ? 3 : 1));
}

bool Sweep::is_tuned(const Family& family) {
  const bool settled = family.judged == family.members.size();
  if (family.best == kNoVariant || search_.plan->getLearns()) return settled;
  return family.judged >= share_of(family) || (settled && !suggestion_for(family));
}

bool Sweep::may_be_sampled(const Member& member) const {
  const std::vector<VariantId>& members = search_.family_of(member.id()).members;
  const auto position = std::ranges::lower_bound(members, member.id()) - members.begin();
  return position > 0 &&
         (!search_.settings().getSplice() || position <= search_.settings().getKnobTrials());
}

const Family* Sweep::neediest() {
  if (search_.plan->getLearns()) return nullptr;
  const Member* champion = search_.incumbent();
  const bool has_model = search_.plan->getModels().size() > 0;
  const auto pending = [](const Family& family) { return family.members.size() - family.judged; };
  const Family* needy = nullptr;
  const Family* spare = nullptr;
  for (const auto& [id, family] : search_.families) {
    if (family.best == kNoVariant) continue;
    const std::size_t size = family.members.size();
    if (size < share_of(family)) {
      // Spread over the families, each trial is chosen knowing more of the ones before it.
      const bool emptier = needy == nullptr || pending(family) < pending(*needy);
      if (emptier && suggestion_for(family)) needy = &family;
      continue;
    }
    const bool reigns = champion != nullptr && champion->variant->getFamily() == id;
    const bool may_grow = search_.settings().getKnobTrials() > 0 &&
                          (!has_model || (reigns && size < kChampionShares * share_of(family)));
    const bool goes_first = spare == nullptr || size < spare->members.size();
    if (may_grow && goes_first && suggestion_for(family)) spare = &family;
  }
  return needy != nullptr ? needy : spare;
}

std::optional<std::size_t> Sweep::workload_in_focus(const Family& family) const {
  const std::size_t size = family.members.size();
  if (!search_.settings().getSplice() || size <= search_.settings().getKnobTrials() ||
      size % 3 == 0)
    return std::nullopt;
  return (size - (size / 3)) % search_.task->getWorkloads().size();
}

const std::optional<Setting>& Sweep::suggestion_for(const Family& family) {
  Suggestion& last = suggestions_[family.id()];
  const bool exhausted = last.members > 0 && !last.setting;
  if (exhausted || (last.members == family.members.size() && last.judged == family.judged)) {
    return last.setting;
  }
  const std::optional<std::size_t> focus = workload_in_focus(family);
  std::vector<Trial> trials;
  const auto recall = [&](const Setting& setting, VariantId id) {
    const Member& member = search_.members.at(id);
    trials.push_back(
        {.setting = setting,
         .latency = member.passed()
                        ? std::optional{focus ? member.latencies_us()[*focus] : member.latency_us()}
                        : std::nullopt,
         .failed = !member.passed() && member.verdict() != Verdict::PENDING});
  };
  for (const VariantId id : family.members) {
    recall(to_vector(search_.members.at(id).variant->getKnobs()), id);
  }
  for (const auto& [setting, id] : last.borrowed) recall(setting, id);

  last.members = family.members.size();
  last.judged = family.judged;
  // A child that differs from its parent in a knob's value alone shares that parent's settings.
  while ((last.setting = next_setting(genomes_.space_of(family), trials, journal_.seed()))) {
    const auto twin = search_.identities.find(identity_with(family, *last.setting));
    if (twin == search_.identities.end()) break;
    last.borrowed.emplace_back(*last.setting, twin->second);
    recall(*last.setting, twin->second);
  }
  return last.setting;
}

std::string Sweep::identity_with(const Family& family, const Setting& setting) {
  return identity_of(*with_source(*family.kernel, genomes_.space_of(family).render(setting)));
}

VariantId Sweep::add_trial(const Family& family) {
  const Setting setting = suggestion_for(family).value();
  const VariantId id = journal_.next_variant_id();
  journal_.record([&](Entry::Builder entry) {
    Variant::Builder variant = entry.initBorn();
    variant.setId(id);
    variant.setOperator(Operator::KNOB);
    variant.setParents({family.id()});
    variant.setIsland(family.island);
    variant.setFamily(family.id());
    variant.setIdentity(identity_with(family, setting));
    fill(variant.initKnobs(setting.size()), setting);
  });
  return id;
}

}  // namespace cultivar
