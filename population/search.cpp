#include "population/search.h"

#include <algorithm>
#include <ranges>

#include "protocol/fields.h"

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
  if (member.verdict() != Verdict::PENDING && !member.passed()) return;
  member.evaluation = evaluation;
  member.measurement = found;
  if (id == kNoVariant) return;

  Family& family = search.families.at(member.variant->getFamily());
  if (found.getAudited()) {
    member.audit = Record<Measurement>{found};
    (member.passed() ? family.passed_audit : family.failed_audit) = true;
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

void open_attempt(Search& search, const std::string& job, ProposeJob::Reader request) {
  Island& island = search.islands[request.getIsland()];
  const bool is_draft = request.getOperator() == Operator::DRAFT;
  Attempt attempt{.id = job,
                  .op = request.getOperator(),
                  .island = request.getIsland(),
                  .follows_plateau = is_draft && island.stall >= search.settings().getPlateau(),
                  .sheltered = !is_draft && island.shelter > 0};
  for (const Parent::Reader parent : request.getParents())
    attempt.parents.push_back(parent.getId());
  if (is_draft) {
    island.stall = 0;
  } else {
    island.shelter -= std::min(island.shelter, 1U);
    search.families.at(search.family_of(attempt.parents.at(0)).id()).attempts.push_back(job);
  }
  search.attempts.emplace(job, std::move(attempt));
  search.open_attempts.insert(job);
}

void on_asked(Search& search, Question::Reader question, const BlobReader& blobs) {
  const auto request = Record<ProposeJob>::parse(blobs(str(question.getRequest())));
  const std::string job = str(question.getJob());
  const std::string attempt_id = question.hasRepairs() ? str(question.getRepairs()) : job;
  if (question.hasRepairs()) {
    Attempt& attempt = search.attempts.at(attempt_id);
    ++attempt.repairs;
    attempt.awaiting = true;
    attempt.failures = to_strings(request->getFailures());
  } else {
    open_attempt(search, job, *request);
  }
  search.open_questions[job] = {attempt_id, request, question.getReservedUsd()};
  ++search.totals.questions;
}

void on_answered(Search& search, Answer::Reader answer) {
  const std::string job = str(answer.getJob());
  Attempt& attempt = search.attempts.at(search.open_questions.at(job).attempt);
  search.open_questions.erase(job);
  attempt.awaiting = false;
  attempt.answer = search.answers[job] = Record<Answer>{answer};
  attempt.child = answer.getChild();
  if (attempt.child != kNoVariant) attempt.latest_child = attempt.child;
  if (attempt.idea.empty()) attempt.idea = str(answer.getIdea());

  Totals& totals = search.totals;
  ++totals.outcomes[answer.getOutcome()];
  totals.refusals_in_a_row =
      answer.getOutcome() == Outcome::REFUSED ? totals.refusals_in_a_row + 1 : 0;
  totals.input_tokens += answer.getUsage().getInputTokens();
  totals.output_tokens += answer.getUsage().getOutputTokens();
  if (std::isnan(answer.getUsd())) {
    totals.unpriced = true;
  } else {
    totals.usd += answer.getUsd();
  }
}

void on_concluded(Search& search, Conclusion::Reader conclusion) {
  Attempt& attempt = search.attempts.at(str(conclusion.getAttempt()));
  search.open_attempts.erase(attempt.id);
  attempt.conclusion = search.conclusions.emplace_back(conclusion);

  Island& island = search.islands[attempt.island];
  if (conclusion.getKind() == Conclusion::Kind::WIN) {
    island.stall = 0;
  } else if (!attempt.follows_plateau && !attempt.sheltered) {
    ++island.stall;
  }
  if (attempt.follows_plateau && attempt.child != kNoVariant &&
      search.family_of(attempt.child).best != kNoVariant) {
    island.newcomer = attempt.child;
    island.shelter = search.settings().getShelter();
  }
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
      return on_answered(*this, entry.getAnswered());
    case Entry::CHARGED:
      totals.usd += open_questions.at(str(entry.getCharged())).reserved_usd;
      return;
    case Entry::CONCLUDED:
      return on_concluded(*this, entry.getConcluded());
  }
  throw PermanentlyUnavailable{
      "the store holds an entry that a later Cultivar wrote; use that version"};
}

const Family& Search::family_of(VariantId variant) const {
  return families.at(members.at(variant).variant->getFamily());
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
    return is_newer || member.latency_us() < best->latency_us() ? &member : best;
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
