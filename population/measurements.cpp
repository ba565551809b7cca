#include "population/measurements.h"

#include <algorithm>
#include <ranges>

#include "population/attempts.h"
#include "population/duel_outcome.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

void consider(const Search& search, Family& family, const VariantState& member) {
  if (!member.passed() || family.condemned_by != kNoVariant) return;
  const auto rank = [](const VariantState& each) {
    return std::pair{each.latency_us(), each.id()};
  };
  if (family.best == kNoVariant || rank(member) < rank(search.members.at(family.best)))
    family.best = member.id();
}

/// A worker may report any number, and a running count must not fall.
double duration_of(double seconds) { return std::isfinite(seconds) ? std::max(seconds, 0.0) : 0; }

/// Each variant counts once, under its latest verdict.
void count_verdict(Search& search, VariantState& member) {
  Totals& totals = search.totals;
  if (member.counted_as == Verdict::PENDING) {
    member.screened_at = search.seconds;
    const double worked =
        member.evaluation->getBuildSeconds() + member.evaluation->getJudgeSeconds();
    search.counters.queued_seconds += duration_of(search.seconds - member.born_at - worked);
    ++totals.evaluated;
    ++totals.operators[member.variant->getOperator()];
  } else if (--totals.verdicts[member.counted_as] == 0) {
    totals.verdicts.erase(member.counted_as);
  }
  member.counted_as = member.verdict();
  ++totals.verdicts[member.counted_as];
}

/// Says whether it was the variant's first verdict.
bool on_measured(Search& search, const Record<Evaluation>& evaluation, Measurement::Reader found) {
  const VariantId id = found.getVariant();
  VariantState& member = id == kNoVariant ? search.reference : search.members.at(id);
  // A failure stands, even if a job that was already under way saw the kernel pass.
  if (member.verdict() > Verdict::PASS) return false;
  member.evaluation = evaluation;
  member.measurement = found;
  if (evaluation->getPurpose() == Purpose::SCREEN) member.screen_us = found.getLatencyUs();
  member.seat = search.seat;
  member.withdrawn = member.stale = false;
  if (id == kNoVariant) return false;

  Family& family = search.families.at(member.variant->getFamily());
  if (found.getAudited()) {
    member.audit = Record<Measurement>{found};
    search.audits[id] = evaluation;
    (member.verdict() == Verdict::PASS ? family.passed_audit : family.failed_audit) = true;
    family.condemned_by = family.passed_audit ? kNoVariant : id;
  }
  // Its worker was only cut off.
  if (std::exchange(member.quarantined, false)) --search.totals.quarantined;
  const bool is_first = member.counted_as == Verdict::PENDING;
  const bool was_due = search.unscreened.erase(id) > 0;
  if (was_due) ++family.judged;
  count_verdict(search, member);
  if (is_first && member.variant->hasJob()) on_first_verdict(search, member);
  if (was_due || is_first)
    ++search.counters.screens[member.variant->getOperator()][member.verdict()];
  is_first && !found.getAudited() ? consider(search, family, member) : choose_best(search, family);
  return is_first;
}

/// A setting that is wrong has not lost to noise, so the next best one keeps its turn. Each failure
/// takes a duel and an audit to find, so only a family's first few are free.
bool is_excused(const Search& search, const VariantState& challenger) {
  constexpr int kFreeFailures = 8;
  const auto failed_duel = [&](VariantId id) {
    const VariantState& member = search.members.at(id);
    return member.verdict() > Verdict::PASS && member.evaluation->getPurpose() == Purpose::DUEL;
  };
  return failed_duel(challenger.id()) &&
         std::ranges::count_if(search.family_of(challenger.id()).members, failed_duel) <=
             kFreeFailures;
}

void on_duel(Search& search, capnp::List<Measurement>::Reader found, bool won) {
  const double budget = search.plan->getBudget().getSeconds();
  if (budget > 0 && search.seconds >= budget) ++search.late_duels;

  search.duels[{found[0].getVariant(), found[1].getVariant()}] =
      won ? found[1].getLatencyUs() / found[0].getLatencyUs() : 1;

  // A challenger counts as beaten unless a promotion follows.
  choose_leaders(search);
  VariantState& challenger = search.members.at(found[0].getVariant());
  const VariantState& rival = search.members.at(found[1].getVariant());
  if (is_excused(search, challenger)) return;
  if (rival.passed() && (&rival == search.incumbent() || rival.is_splice())) {
    challenger.beaten_by = rival.id();
    ++search.families.at(challenger.variant->getFamily()).lost_duels;
  }
}

}  // namespace

bool on_evaluated(Search& search, Entry::Evaluated::Reader evaluated) {
  const Record<Evaluation> evaluation{evaluated.getEvaluation()};
  const Purpose purpose = evaluation->getPurpose();
  ++search.evaluations;
  Counters::DeviceTime& spent = search.counters.device_time[purpose];
  ++spent.evaluations;
  spent.judge_seconds += duration_of(evaluation->getJudgeSeconds());
  spent.kernel_seconds += duration_of(evaluation->getKernelSeconds());
  spent.build_seconds += duration_of(evaluation->getBuildSeconds());
  search.longest_job_seconds =
      std::max(search.longest_job_seconds, duration_of(evaluation->getJudgeSeconds()));
  if (const double reading = evaluation->getCanaryUs(); reading > 0) {
    double& best = search.canary_us.try_emplace(search.seat, reading).first->second;
    best = std::min(best, reading);
  }
  if (purpose != Purpose::SCREEN) search.evaluated_jobs.insert(str(evaluated.getJob()));
  if (evaluation->hasSurvey()) search.survey = Record<Survey>{evaluation->getSurvey()};
  if (evaluation->hasCompiled()) search.compiled = Record<Measurement>{evaluation->getCompiled()};
  if (evaluation->hasTf32()) search.tf32 = Record<Measurement>{evaluation->getTf32()};

  bool reaches_far = purpose == Purpose::DUEL;
  for (const Measurement::Reader found : evaluation->getMeasurements()) {
    if (found.getVerdict() != Verdict::PENDING)
      reaches_far |= !on_measured(search, evaluation, found);
    if (found.getVariant() == kNoVariant) continue;
    VariantState& member = search.members.at(found.getVariant());
    if ((found.hasProfile() || purpose == Purpose::PROFILE) && !member.has_stalls())
      member.profile.emplace(found.getProfile());
    if (member.has_stalls()) search.asked_profiles.erase(member.id());
    search.touched.push_back(member.variant->getFamily());
  }
  if (purpose == Purpose::DUEL)
    on_duel(search, evaluation->getMeasurements(), challenger_won(evaluated));
  return reaches_far;
}

void on_promoted(Search& search, VariantId id) {
  const VariantState* deposed =
      search.members.at(id).is_splice() ? search.champion() : search.incumbent();
  if (deposed != nullptr) search.members.at(deposed->id()).beaten_by = id;
  search.champions.push_back(id);
  VariantState& member = search.members.at(id);
  search.titles[id] = member.evaluation;
  ++search.counters.promotions[member.variant->getOperator()];
  search.promoted_at.push_back(search.seconds);
  Family& family = search.families.at(member.variant->getFamily());
  if (std::exchange(member.beaten_by, kNoVariant) != kNoVariant) --family.lost_duels;
  family.crowned = true;
}

void choose_best(const Search& search, Family& family) {
  family.best = kNoVariant;
  for (const VariantId id : family.members) consider(search, family, search.members.at(id));
}

/// Stored runs are read by this, so a change to it would change their champions.
void choose_leaders(Search& search) {
  const VariantState* incumbent = nullptr;
  const VariantState* splice = nullptr;
  bool is_splice_newer = false;
  for (const VariantId id : search.champions | std::views::reverse) {
    const VariantState& member = search.members.at(id);
    if (!member.passed() || !search.titles.contains(id)) continue;
    const VariantState*& latest = member.is_splice() ? splice : incumbent;
    if (latest == nullptr) latest = &member;
    is_splice_newer |= incumbent == nullptr;
  }
  // A newer splice has beaten the incumbent in a duel. An older one has not met it.
  const bool splice_leads =
      is_splice_newer || (splice != nullptr && splice->latency_us() < incumbent->latency_us());
  search.incumbent_id = incumbent == nullptr ? kNoVariant : incumbent->id();
  search.champion_id = splice_leads ? splice->id() : search.incumbent_id;
}

}  // namespace cultivar
