#include "population/search.h"

#include <algorithm>
#include <ranges>

#include "population/attempts.h"
#include "population/steering.h"
#include "protocol/fields.h"
#include "support/duel.h"

namespace cultivar {
namespace {

void on_born(Search& search, Variant::Reader variant, const BlobReader& blobs) {
  const VariantId id = variant.getId();
  search.members[id].variant = Record<Variant>{variant};
  search.unscreened.insert(id);
  if (variant.getOperator() == Operator::SPLICE) search.splices.push_back(id);
  search.identities[str(variant.getIdentity())] = id;

  Family& family = search.families[variant.getFamily()];
  family.members.push_back(id);
  if (variant.getFamily() == id) {
    family.kernel = Record<Kernel>::parse(blobs(str(variant.getKernel())));
    family.island = variant.getIsland();
  }
  search.members[id].banned = has_banned_parent(search, variant);
}

void choose_best(const Search& search, Family& family) {
  const Member* best = nullptr;
  for (const VariantId id : family.members) {
    const Member& member = search.members.at(id);
    if (member.passed() && (best == nullptr || member.latency_us() < best->latency_us())) {
      best = &member;
    }
  }
  family.best = best == nullptr || family.condemned_by != kNoVariant ? kNoVariant : best->id();
}

void on_measured(Search& search, const Record<Evaluation>& evaluation, Measurement::Reader found) {
  const VariantId id = found.getVariant();
  Member& member = id == kNoVariant ? search.reference : search.members.at(id);
  // A failure stands, even if a job that was already under way saw the kernel pass.
  if (member.verdict() > Verdict::PASS) return;
  member.evaluation = evaluation;
  member.measurement = found;
  if (id == kNoVariant) return;

  Family& family = search.families.at(member.variant->getFamily());
  if (found.getAudited()) {
    member.audit = Record<Measurement>{found};
    (member.verdict() == Verdict::PASS ? family.passed_audit : family.failed_audit) = true;
    family.condemned_by = family.passed_audit ? kNoVariant : id;
  }
  if (search.unscreened.erase(id) > 0) {
    member.screened_at = search.seconds;
    ++family.judged;
    ++search.totals.evaluated;
    ++search.totals.verdicts[found.getVerdict()];
    ++search.totals.operators[member.variant->getOperator()];
  }
  choose_best(search, family);
}

void on_evaluated(Search& search, Entry::Evaluated::Reader evaluated) {
  search.evaluated_jobs.insert(str(evaluated.getJob()));
  const Record<Evaluation> evaluation{evaluated.getEvaluation()};
  search.device_class = str(evaluation->getDevice().getDeviceClass());
  if (evaluation->hasSurvey()) search.survey = Record<Survey>{evaluation->getSurvey()};
  if (evaluation->hasCompiled()) search.compiled = Record<Measurement>{evaluation->getCompiled()};
  const auto found = evaluation->getMeasurements();
  for (const Measurement::Reader measurement : found) {
    if (measurement.getVerdict() != Verdict::PENDING) on_measured(search, evaluation, measurement);
    if (measurement.hasProfile() || evaluation->getPurpose() == Purpose::PROFILE) {
      search.members.at(measurement.getVariant()).profile.emplace(measurement.getProfile());
    }
  }
  if (evaluation->getPurpose() != Purpose::DUEL) return;
  const double budget = search.plan->getBudget().getSeconds();
  if (budget > 0 && search.seconds >= budget) ++search.late_duels;

  const Samples fast = to_vector(found[0].getRoundsUs());
  const bool won = judge_duel(fast, to_vector(found[1].getRoundsUs())) == Duel::won;
  search.duels[{found[0].getVariant(), found[1].getVariant()}] =
      won ? found[1].getLatencyUs() / found[0].getLatencyUs() : 1;

  // A challenger counts as beaten unless a promotion follows.
  Member& challenger = search.members.at(found[0].getVariant());
  const Member& rival = search.members.at(found[1].getVariant());
  if (rival.passed() && (&rival == search.incumbent() || rival.is_splice())) {
    challenger.beaten_by = rival.id();
    ++search.families.at(challenger.variant->getFamily()).lost_duels;
  }
}

void on_promoted(Search& search, VariantId id) {
  const Member* deposed =
      search.members.at(id).is_splice() ? search.champion() : search.incumbent();
  if (deposed != nullptr) search.members.at(deposed->id()).beaten_by = id;
  search.champions.push_back(id);
  Member& member = search.members.at(id);
  Family& family = search.families.at(member.variant->getFamily());
  if (std::exchange(member.beaten_by, kNoVariant) != kNoVariant) --family.lost_duels;
  family.crowned = true;
}

}  // namespace

std::vector<double> Member::latencies_us() const {
  std::vector<double> latencies;
  for (const Timing::Reader timing : measurement.getWorkloads())
    latencies.push_back(timing.getLatencyUs());
  return latencies;
}

std::set<std::string> Member::notes() const {
  std::set<std::string> all;
  for (const Measurement::Reader each : {*audit, measurement}) {
    for (const auto note : each.getNotes()) all.insert(str(note));
  }
  return all;
}

void Search::apply(Entry::Reader entry, const BlobReader& blobs) {
  seconds = entry.getSeconds();
  switch (entry.which()) {
    case Entry::TICK:
      return;
    case Entry::OPENED:
      id = entry.getSearch();
      task_hash = str(entry.getOpened().getTask());
      task = Record<Task>::parse(blobs(task_hash));
      target = entry.getOpened().getTarget();
      device_class = str(entry.getOpened().getDeviceClass());
      salt = entry.getOpened().getSalt();
      return;
    case Entry::PLANNED:
      plan = Record<Plan>{entry.getPlanned()};
      library = plan->hasLibrary() ? Record<Library>::parse(blobs(str(plan->getLibrary())))
                                   : Record<Library>{};
      totals.refusals_in_a_row = 0;
      late_duels = 0;
      return;
    case Entry::STANDING:
      standing = Record<Standing>{entry.getStanding()};
      return;
    case Entry::BORN:
      return on_born(*this, entry.getBorn(), blobs);
    case Entry::EVALUATED:
      return on_evaluated(*this, entry.getEvaluated());
    case Entry::PROMOTED:
      return on_promoted(*this, entry.getPromoted());
    case Entry::ASKED:
      return on_asked(*this, entry.getAsked(), blobs);
    case Entry::ANSWERED:
      return on_answered(*this, entry.getAnswered(), blobs);
    case Entry::CHARGED:
      return on_charged(*this, str(entry.getCharged()));
    case Entry::RETURNED:
      open_questions.at(str(entry.getReturned())).is_out = false;
      return;
    case Entry::RESENT: {
      OpenQuestion& question = open_questions.at(str(entry.getResent().getJob()));
      question.is_out = true;
      question.reserved_usd = entry.getResent().getReservedUsd();
      return;
    }
    case Entry::STEERED:
      return on_steered(*this, entry.getSteered());
    case Entry::CONCLUDED:
      return on_concluded(*this, entry.getConcluded());
  }
  throw PermanentlyUnavailable{
      "the store holds an entry that a later Cultivar wrote; use that version"};
}

const Family& Search::family_of(VariantId variant) const {
  return families.at(members.at(variant).variant->getFamily());
}

const Attempt* Search::attempt_behind(VariantId variant) const {
  const std::string& origin = family_of(variant).origin;
  return origin.empty() ? nullptr : &attempts.at(origin);
}

std::vector<unsigned> Search::island_numbers() const {
  std::vector<unsigned> numbers;
  for (unsigned number = 1; number <= settings().getIslands(); ++number) numbers.push_back(number);
  for (const auto& [number, each] : islands) {
    if (number > settings().getIslands() && !each.strategy.empty()) numbers.push_back(number);
  }
  return numbers;
}

Island Search::island(unsigned number) const {
  const auto known = islands.find(number);
  return known == islands.end() ? Island{} : known->second;
}

bool Search::is_on_plateau(const Island& island) const {
  return settings().getPlateau() > 0 && island.stall >= settings().getPlateau();
}

const Member* Search::best_of_island(unsigned number) const {
  const Member* best = nullptr;
  for (const auto& [founder, family] : families) {
    if (family.island != number || family.best == kNoVariant) continue;
    const Member& member = members.at(family.best);
    if (best == nullptr || member.latency_us() < best->latency_us()) best = &member;
  }
  return best;
}

bool Search::stands(std::size_t conclusion) const {
  const auto attempt = attempts.find(str(conclusions.at(conclusion)->getAttempt()));
  const VariantId child = attempt == attempts.end() ? kNoVariant : attempt->second.child;
  return !retracted.contains(conclusion) && (child == kNoVariant || !members.at(child).banned);
}

const Member* Search::incumbent() const {
  const auto latest = std::find_if(champions.rbegin(), champions.rend(), [&](VariantId each) {
    return members.at(each).passed() && !members.at(each).is_splice();
  });
  return latest == champions.rend() ? nullptr : &members.at(*latest);
}

const Member* Search::champion() const {
  const Member* best = incumbent();
  bool is_newer = true;
  for (const VariantId each : champions | std::views::reverse) {
    const Member& member = members.at(each);
    is_newer &= &member != best;
    if (!member.is_splice() || !member.passed()) continue;
    // A newer one has beaten the incumbent in a duel. An older one has not met it.
    return is_newer || best == nullptr || member.latency_us() < best->latency_us() ? &member : best;
  }
  return best;
}

const Member* Search::best_start() const {
  const Member* best = nullptr;
  for (const auto& [founder, family] : families) {
    const Member& start = members.at(founder);
    if (start.variant->getOperator() != Operator::START || !start.passed()) continue;
    if (best == nullptr || start.latency_us() < best->latency_us()) best = &start;
  }
  return best;
}

const Member& Search::baseline() const {
  const Member* start = best_start();
  return start != nullptr ? *start : reference;
}

std::uint64_t Search::candidates() const {
  const auto children = totals.outcomes.find(Outcome::CHILD);
  return members.size() + answers.size() -
         (children == totals.outcomes.end() ? 0 : children->second);
}

}  // namespace cultivar
