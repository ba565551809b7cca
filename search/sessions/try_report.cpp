#include "search/sessions/try_report.h"

#include <algorithm>

#include "population/assessment.h"
#include "population/conclusion.h"
#include "protocol/fields.h"
#include "search/breeding/tuning_notes.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kSettingsShown = 8;
constexpr std::size_t kMostAuditBytes = 2000;

Measurement::Reader measurement_of(const VariantState* member) {
  return member == nullptr ? Measurement::Reader{} : member->measurement;
}

/// `latency` picks a workload's time, or the score, out of a measurement.
template <typename Times, typename Latency>
void set_times(Times times, const Search& search, const VariantState& member, double bound_us,
               const Latency& latency) {
  const VariantId best = search.family_of(member.id()).best;
  times.setLatencyUs(latency(member.measurement));
  if (best != kNoVariant) times.setTunedLatencyUs(latency(search.members.at(best).measurement));
  TryReport::Rivals::Builder rivals = times.initRivals();
  rivals.setChampionLatencyUs(latency(measurement_of(search.champion())));
  rivals.setStartLatencyUs(latency(measurement_of(search.best_start())));
  rivals.setReferenceLatencyUs(latency(search.reference.measurement));
  rivals.setCompiledLatencyUs(latency(*search.compiled));
  rivals.setBoundUs(bound_us);
}

void list_settings(TryReport::Builder report, const Search& search, const Family& family) {
  const std::vector<Knob>& knobs = family.space().knobs();
  std::vector<const VariantState*> passed;
  for (const VariantId id : family.members) {
    if (!knobs.empty() && search.members.at(id).passed()) passed.push_back(&search.members.at(id));
  }
  std::ranges::stable_sort(passed, {}, &VariantState::latency_us);
  auto list = report.initSettings(std::min(passed.size(), kSettingsShown));
  for (unsigned i = 0; i < list.size(); ++i) {
    std::vector<std::string> values;
    for (const std::uint16_t value : passed[i]->variant->getKnobs()) {
      const Knob& knob = knobs.at(values.size());
      values.push_back(fmt::format("{}={}", knob.name, knob.values.at(value)));
    }
    list[i].setVariant(passed[i]->id());
    list[i].setKnobs(join(values, " "));
    list[i].setLatencyUs(passed[i]->latency_us());
  }
}

bool holds_title(const Search& search, const Family& family) {
  return search.incumbent() != nullptr && &search.family_of(search.incumbent_id) == &family;
}

std::string standing_of_try(const Search& search, const VariantState& member) {
  const Family& family = search.family_of(member.id());
  if (member.banned) return "The engineer has banned it.";
  if (member.quarantined)
    return "It is set aside, since judges or workers died while they held it.";
  if (holds_title(search, family)) {
    return search.champion()->is_splice()
               ? "It is the best single kernel. The champion joins several, by shape."
               : "It is the champion.";
  }
  if (member.verdict() > Verdict::PASS)
    return member.audited() ? "It passed at first, and then failed its audit." : "";
  for (const VariantId id : family.members) {
    const VariantState& other = search.members.at(id);
    if (!other.audited() || other.verdict() <= Verdict::PASS) continue;
    return fmt::format("Its setting #{} failed the audit{}: {}", id,
                       family.best == kNoVariant ? ", so it cannot be the champion" : "",
                       clip(failure_text(other), kMostAuditBytes));
  }
  if (member.verdict() == Verdict::PENDING) return "";
  if (member.stale) return "Its times are from another driver or worker, and no longer count.";
  if (has_claim(search, family)) return "It leads, and is due a duel and an audit for the title.";
  if (family.crowned) return "It was the champion, and has been beaten.";
  return family.lost_duels > 0 ? "It lost its duel for the title." : "It does not lead.";
}

}  // namespace

void describe_try(TryReport::Builder report, SearchContext& context, const TriedKernel& tried) {
  const Search& search = context.search;
  const VariantState& member = search.members.at(tried.variant);
  const Family& family = search.family_of(member.id());
  report.setVariant(member.id());
  report.setIdentity(member.variant->getIdentity());
  report.setIdea(search.members.at(family.id()).variant->getIdea());
  report.setVerdict(member.verdict());
  report.setReason(member.measurement.getReason());
  report.setComplete(!search.unscreened.contains(member.id()));
  report.setChampion(holds_title(search, family));
  report.setStanding(standing_of_try(search, member));
  const std::set<std::string> notes = member.notes();
  fill(report.initNotes(notes.size()), notes);

  set_times(report, search, member, search.survey->getBoundUs(), [](Measurement::Reader each) {
    return each.getVerdict() == Verdict::PASS ? each.getLatencyUs() : NAN;
  });
  const auto surveyed = search.survey->getWorkloads();
  auto rows = report.initWorkloads(search.task->getWorkloads().size());
  for (unsigned i = 0; i < rows.size(); ++i) {
    rows[i].setId(search.task->getWorkloads()[i].getId());
    set_times(rows[i], search, member, i < surveyed.size() ? surveyed[i].getBoundUs() : NAN,
              [i](Measurement::Reader each) { return latency_on(i, each); });
  }

  const bool gets_no_trial = context.budget.spent() || !context.has_room();
  report.setTuned(context.knobs.is_tuned(family) ||
                  (gets_no_trial && family.judged == family.members.size()));
  list_settings(report, search, family);
  const std::vector<std::string> tuning = tuning_notes(search, family);
  fill(report.initTuning(tuning.size()), tuning);

  report.setProfileAsked(tried.wants_profile);
  if (member.passed() && search.asked_profiles.contains(member.id())) return;
  if (member.profile) {
    report.setProfile(**member.profile);
  } else if (tried.wants_profile && report.getComplete()) {
    report.initProfile();  // None will come.
  }
}

}  // namespace cultivar
