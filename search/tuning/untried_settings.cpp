#include "search/tuning/untried_settings.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/split_mix.h"

namespace cultivar {
namespace {

/// A choice is made knowing the best trial and so many of the latest.
constexpr std::size_t kMostRecalled = 512;
constexpr int kTournament = 4;

std::size_t hash_of(const Setting& setting) {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(setting.data()), setting.size() * sizeof setting[0]});
}

}  // namespace

const std::optional<UntriedSettings::Choice>& UntriedSettings::spare(std::uint64_t seed) {
  while (!exhausted_ && (!spare_ || is_taken(*spare_))) {
    catch_up();
    const VariantId best = family_.best == kNoVariant ? family_.id() : family_.best;
    auto setting =
        quick_setting(space_, setting_of(best), setting_of(good_member(seed)), seed, untried());
    exhausted_ = !setting;
    spare_ = setting ? std::optional<Choice>{{*setting, identities_.of(*setting)}} : std::nullopt;
  }
  return spare_;
}

std::optional<UntriedSettings::Choice> UntriedSettings::guided(std::optional<std::size_t> workload,
                                                               std::uint64_t seed) {
  catch_up();
  while (const auto setting = next_setting(space_, history(workload), seed, untried())) {
    Choice choice{*setting, identities_.of(*setting)};
    if (!is_taken(choice)) return choice;
  }
  return std::nullopt;
}

Restriction UntriedSettings::untried() const {
  return [this](const Setting& setting) { return !tried_.contains(hash_of(setting)); };
}

Setting UntriedSettings::setting_of(VariantId id) const {
  return to_vector(search_.members.at(id).variant->getKnobs());
}

VariantId UntriedSettings::good_member(std::uint64_t seed) const {
  SplitMix random{~seed};
  const std::vector<VariantId>& members = family_.members;
  const VariantState* best = nullptr;
  for (int draw = 0; draw < kTournament; ++draw) {
    const VariantState& member =
        search_.members.at(members.rbegin()[random() % std::min(members.size(), kMostRecalled)]);
    if (member.passed() && (best == nullptr || member.latency_us() < best->latency_us()))
      best = &member;
  }
  return best == nullptr ? family_.id() : best->id();
}

std::vector<Trial> UntriedSettings::history(std::optional<std::size_t> workload) const {
  std::vector<Trial> trials;
  const auto add_trial = [&](Setting setting, VariantId id) {
    const VariantState& member = search_.members.at(id);
    if (member.stale) return;
    Trial& trial = trials.emplace_back(Trial{std::move(setting)});
    trial.failed = !member.passed() && (member.verdict() != Verdict::PENDING || member.quarantined);
    if (!member.passed()) return;
    trial.latency = workload ? member.measurement.getWorkloads()[*workload].getLatencyUs()
                             : member.latency_us();
  };
  const std::vector<VariantId>& members = family_.members;
  const std::size_t first = members.size() - std::min(members.size(), kMostRecalled);
  if (family_.best != kNoVariant && family_.best < members[first])
    add_trial(setting_of(family_.best), family_.best);
  for (std::size_t i = first; i < members.size(); ++i)
    add_trial(setting_of(members[i]), members[i]);
  for (const auto& [setting, id] : borrowed_) add_trial(setting, id);
  return trials;
}

void UntriedSettings::catch_up() {
  for (; members_seen_ < family_.members.size(); ++members_seen_)
    tried_.insert(hash_of(setting_of(family_.members[members_seen_])));
}

bool UntriedSettings::is_taken(const Choice& choice) {
  // A child that differs from its parent in a knob's value alone shares that parent's settings.
  const VariantId twin = search_.twin_of(choice.identity);
  if (twin == kNoVariant) return false;
  catch_up();
  if (tried_.insert(hash_of(choice.setting)).second && borrowed_.size() < kMostRecalled)
    borrowed_.emplace_back(choice.setting, twin);
  return true;
}

}  // namespace cultivar
