#include "population/invalidation.h"

#include <algorithm>
#include <ranges>

#include "population/measurements.h"
#include "population/tries.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

/// Besides the champions, the starts and each island's best, the elite has so many more families.
constexpr std::size_t kEliteFamilies = 16;

void screen_again(Search& search, const VariantState& member) {
  if (member.banned || member.quarantined || !search.unscreened.insert(member.id()).second) return;
  --search.families.at(member.variant->getFamily()).judged;
}

/// Old duels say nothing of who may challenge whom.
void begin_era(Search& search) {
  ++search.era;
  search.late_duels = 0;
  for (auto& [id, member] : search.members) member.beaten_by = kNoVariant;
  for (auto& [id, family] : search.families) {
    family.lost_duels = 0;
    choose_best(search, family);
  }
}

std::set<VariantId> elite_of(const Search& search) {
  std::vector<std::pair<double, VariantId>> bests;
  for (const auto& [id, family] : search.families) {
    if (family.best != kNoVariant)
      bests.emplace_back(search.members.at(family.best).latency_us(), family.best);
  }
  std::ranges::sort(bests);
  std::set<VariantId> elite{search.incumbent_id, search.champion_id, search.focus};
  for (const auto& [latency, id] : bests | std::views::take(kEliteFamilies)) elite.insert(id);
  elite.insert(search.starts.begin(), search.starts.end());
  for (const unsigned island : search.island_numbers()) {
    if (const VariantState* best = search.best_of_island(island)) elite.insert(best->id());
  }
  // An attempt's conclusion compares these two.
  for (const std::string& id : search.open_attempts) {
    const Attempt& attempt = search.attempts.at(id);
    elite.insert(attempt.parents.begin(), attempt.parents.end());
    for (const VariantId child : children_of(attempt)) elite.insert(search.family_of(child).best);
  }
  elite.erase(kNoVariant);
  return elite;
}

bool takes_back(Withdrawal::Reader withdrawal, const Record<Evaluation>& evaluation) {
  return evaluation->hasMeasurements() && evaluation->getWorker() == withdrawal.getWorker() &&
         evaluation->getCanary() >= withdrawal.getSinceCanary();
}

/// A passing one keeps its old times, for whatever must still describe it.
void withdraw(VariantState& member) {
  member.withdrawn = member.stale = true;
  member.profile.reset();
  if (member.verdict() != Verdict::PASS) member.measurement = {};
}

void withdraw_audit(Search& search, VariantId id) {
  search.members.at(id).audit = {};
  Family& family = search.families.at(search.family_of(id).id());
  family.passed_audit = std::ranges::any_of(family.members, [&](VariantId each) {
    return search.members.at(each).audit->getVerdict() == Verdict::PASS;
  });
  family.failed_audit = true;  // So that its next audit is a full one.
  if (family.condemned_by == id) family.condemned_by = kNoVariant;
}

void retract_conclusions(Search& search) {
  for (std::size_t i = 0; i < search.conclusions.size(); ++i) {
    const auto attempt = search.attempts.find(str(search.conclusions[i]->getAttempt()));
    if (attempt == search.attempts.end() || attempt->second.child == kNoVariant) continue;
    const Family& family = search.family_of(attempt->second.child);
    const auto has_title = [&](VariantId id) { return search.titles.contains(id); };
    const bool has_fallen =
        attempt->second.won()
            ? std::ranges::none_of(family.members, has_title)
            : search.members.at(family.best == kNoVariant ? family.id() : family.best).withdrawn;
    if (has_fallen) search.retracted.insert(i);
  }
}

}  // namespace

void on_seated(Search& search, Device::Reader device) {
  const auto known = std::ranges::find(search.seats, device.getFingerprint(),
                                       [](const auto& seat) { return seat->getFingerprint(); });
  search.seat = known - search.seats.begin();
  if (known == search.seats.end()) search.seats.emplace_back(device);
  search.device_class = str(device.getDeviceClass());
  if (search.seats.size() == 1) return;

  const std::set<VariantId> elite = elite_of(search);
  for (auto& [id, member] : search.members) {
    if (member.verdict() != Verdict::PASS) continue;
    member.stale = member.withdrawn || member.seat != search.seat;
    if (member.stale && elite.contains(id)) screen_again(search, member);
  }
  search.reference.stale = true;
  search.compiled = search.tf32 = {};
  begin_era(search);
}

bool is_affected(const Search& search, Withdrawal::Reader withdrawal) {
  const auto is_taken = [&](const auto& entry) { return takes_back(withdrawal, entry.second); };
  const auto is_measured_so = [&](const VariantState& member) {
    return !member.withdrawn && takes_back(withdrawal, member.evaluation);
  };
  return is_measured_so(search.reference) || std::ranges::any_of(search.titles, is_taken) ||
         std::ranges::any_of(search.audits, is_taken) ||
         std::ranges::any_of(search.members | std::views::values, is_measured_so);
}

void on_withdrawn(Search& search, Withdrawal::Reader withdrawal) {
  const auto is_taken = [&](const auto& entry) { return takes_back(withdrawal, entry.second); };
  for (const auto& entry : search.audits) {
    if (is_taken(entry)) withdraw_audit(search, entry.first);
  }
  std::erase_if(search.audits, is_taken);
  std::erase_if(search.titles, is_taken);
  for (auto& [id, member] : search.members) {
    if (!takes_back(withdrawal, member.evaluation)) continue;
    withdraw(member);
    screen_again(search, member);
  }
  if (takes_back(withdrawal, search.reference.evaluation)) {
    withdraw(search.reference);
    search.compiled = search.tf32 = {};
  }
  search.benched.insert(str(withdrawal.getWorker()));
  retract_conclusions(search);
  begin_era(search);
}

void on_quarantined(Search& search, Quarantine::Reader quarantine) {
  if (quarantine.getVariant() == kNoVariant) {
    for (auto& [id, member] : search.members) {
      if (std::exchange(member.quarantined, false) && !member.passed() &&
          member.verdict() <= Verdict::PASS) {
        screen_again(search, member);
      }
    }
    search.totals.quarantined = 0;
    return begin_era(search);
  }
  VariantState& member = search.members.at(quarantine.getVariant());
  Family& family = search.families.at(member.variant->getFamily());
  if (!std::exchange(member.quarantined, true)) ++search.totals.quarantined;
  if (search.unscreened.erase(member.id()) > 0) ++family.judged;
  choose_best(search, family);
}

}  // namespace cultivar
