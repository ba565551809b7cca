#include "population/attempts.h"

#include <algorithm>

#include "population/selection.h"
#include "population/tries.h"
#include "protocol/fields.h"
#include "protocol/names.h"

namespace cultivar {
namespace {

/// Whether the broker closed the question with no reply, which is nobody's failure.
bool is_abandoned(Answer::Reader answer) { return !answer.hasModel() && !answer.hasUsage(); }

void open_attempt(Search& search, const std::string& job, ProposeJob::Reader request) {
  const bool is_draft = request.getOperator() == Operator::DRAFT;
  Attempt attempt{.id = job,
                  .op = request.getOperator(),
                  .island = request.getIsland(),
                  .follows_plateau = is_draft && request.getDeparture() != Departure::STRUCTURE &&
                                     !search.learns(),
                  .number = search.attempts.size() + 1,
                  .promotions_before = search.champions.size()};
  for (const Advice::Reader advice : request.getAdvice())
    attempt.offered[str(advice.getSkill().getName())] = str(advice.getWhy());
  for (const Parent::Reader parent : request.getParents())
    attempt.parents.push_back(parent.getId());
  if (is_draft) {
    ++search.counters.drafts;
    search.stall = 0;
    search.islands[attempt.island].drafts += attempt.follows_plateau ? 1 : 0;
  } else {
    Family& parent = search.families.at(search.family_of(attempt.parents.at(0)).id());
    attempt.sheltered = is_sheltered(search, parent);
    parent.attempts.push_back(job);
  }
  search.attempts.emplace(job, std::move(attempt));
  search.attempt_order.push_back(job);
  search.open_attempts.insert(job);
}

void count_reply(ModelTotals& model, Answer::Reader answer) {
  ++model.outcomes[answer.getOutcome()];
  model.input_tokens += answer.getUsage().getInputTokens();
  model.output_tokens += answer.getUsage().getOutputTokens();
  model.usd += std::fmax(answer.getUsd(), 0);
}

void count_use(Streak& streak, Answer::Reader answer) {
  streak.refusals = answer.getOutcome() == Outcome::REFUSED ? streak.refusals + 1 : 0;
  if (answer.getOutcome() == Outcome::CHILD || answer.getOutcome() == Outcome::INSPECTED) return;
  ++streak.useless;
  streak.last_failure = fmt::format("{}: {}", name_of(answer.getOutcome()), answer.getReason());
}

}  // namespace

void on_asked(Search& search, Question::Reader question, const BlobReader& blobs) {
  const auto request = Record<ProposeJob>::parse(blobs(str(question.getRequest())));
  const std::string job = str(question.getJob());
  const std::string attempt_id = question.hasRepairs() ? str(question.getRepairs()) : job;
  if (question.hasRepairs()) {
    Attempt& attempt = search.attempts.at(attempt_id);
    ++attempt.repairs;
    attempt.awaiting = true;
  } else {
    open_attempt(search, job, *request);
  }
  search.attempts.at(attempt_id).failures = to_strings(request->getFailures());
  search.attempts.at(attempt_id).model = str(request->getModel());
  search.attempts.at(attempt_id).is_session = request->hasSession();
  search.attempts.at(attempt_id).jobs.push_back(job);
  search.open_questions[job] = {attempt_id, request, question.getReservedUsd()};
  ++search.totals.questions;
}

void on_answered(Search& search, Answer::Reader answer, const BlobReader& blobs) {
  const std::string job = str(answer.getJob());
  Attempt& attempt = search.attempts.at(search.open_questions.at(job).attempt);
  const std::uint64_t cap = search.open_questions.at(job).request->getSettings().getMaxTokens();
  const bool had_child = search.open_questions.at(job).has_child;
  search.questions_with_child -= had_child ? 1 : 0;
  search.open_questions.erase(job);
  // It may have gone to another model than it was written for.
  if (!is_abandoned(answer)) attempt.is_session = answer.getEndsSession();
  attempt.awaiting = false;
  attempt.answer = search.answers[job] = Record<Answer>{answer};
  attempt.child = answer.getChild();
  if (attempt.child != kNoVariant) {
    attempt.latest_child = attempt.child;
    search.families.at(attempt.child).origin = attempt.id;
  }
  if (attempt.idea.empty()) attempt.idea = str(answer.getIdea());
  if (attempt.skill.empty() && attempt.offered.contains(str(answer.getSkill())))
    attempt.skill = str(answer.getSkill());
  if (answer.hasLesson()) attempt.lesson.emplace(answer.getLesson());
  if (answer.getModel().size() > 0) attempt.model = str(answer.getModel());
  if (job == attempt.id) attempt.staleness = search.champions.size() - attempt.promotions_before;
  attempt.usd += answer.getUsd();
  attempt.tokens += answer.getUsage().getInputTokens() + answer.getUsage().getOutputTokens();
  attempt.conversation.reset();
  if (answer.getCalledTool())
    attempt.conversation = Record<Transcript>::parse(blobs(str(answer.getTranscript())));

  if (!is_abandoned(answer)) {
    ModelTotals& model = search.counters.models[attempt.model];
    count_reply(model, answer);
    model.passes_cap |= !attempt.is_session && answer.getUsage().getOutputTokens() > cap;
    count_use(search.streaks[attempt.model], answer);
    if (had_child && attempt.child != kNoVariant && !search.unscreened.contains(attempt.child))
      on_first_verdict(search, search.members.at(attempt.child));
  }
  Totals& totals = search.totals;
  ++totals.outcomes[answer.getOutcome()];
  totals.input_tokens += answer.getUsage().getInputTokens();
  totals.output_tokens += answer.getUsage().getOutputTokens();
  if (std::isnan(answer.getUsd())) {
    totals.unpriced = true;
  } else {
    totals.usd += answer.getUsd();
  }
}

void on_first_verdict(Search& search, const VariantState& child) {
  const auto answer = search.answers.find(str(child.variant->getJob()));
  if (answer == search.answers.end()) return;
  Streak& streak = search.streaks[str(answer->second->getModel())];
  if (child.verdict() != Verdict::COMPILE_ERROR) {
    streak = {.has_helped = true};
    return;
  }
  ++streak.useless;
  streak.last_failure =
      fmt::format("{}: {}", name_of(child.verdict()), child.measurement.getReason());
}

void on_charged(Search& search, const std::string& job) {
  OpenQuestion& question = search.open_questions.at(job);
  question.is_out = false;
  search.totals.usd += question.reserved_usd;
  Attempt& attempt = search.attempts.at(question.attempt);
  attempt.usd += question.reserved_usd;
  search.counters.models[attempt.model].usd += question.reserved_usd;
}

void on_concluded(Search& search, Conclusion::Reader conclusion) {
  search.conclusions.emplace_back(conclusion);
  if (conclusion.getAttempt().size() == 0) return;
  Attempt& attempt = search.attempts.at(str(conclusion.getAttempt()));
  search.open_attempts.erase(attempt.id);
  attempt.conclusion = search.conclusions.back();
  attempt.conversation.reset();
  credit_best_child(search, attempt);
  const Counters::Source source{attempt.credited(), attempt.model, attempt.island};
  ++search.counters.attempts[source][conclusion.getKind()];

  if (attempt.won()) {
    ++search.wins;
    search.stall = search.fruitless_drafts = 0;
    search.last_win = std::max(search.last_win, attempt.number);
  } else if (is_abandoned(*attempt.answer)) {
    return;
  } else if (attempt.follows_plateau) {
    ++search.fruitless_drafts;
  } else if (attempt.op != Operator::DRAFT && !attempt.sheltered &&
             attempt.number > search.last_win && !has_gained(search, attempt)) {
    ++search.stall;
  }
}

}  // namespace cultivar
