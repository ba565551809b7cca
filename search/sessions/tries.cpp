#include "search/sessions/tries.h"

#include <algorithm>

#include "mutators/identity.h"
#include "population/tries.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "search/sessions/try_report.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostTryIdeaBytes = 500;
/// Of those that the search had before, which use no try.
constexpr std::size_t kMostKnownTries = 32;

bool is_at_rest(const Search& search) {
  return !search.is_active() && search.standing->getState() != State::PAUSED;
}

std::optional<std::string> why_closed(const SearchContext& context, const OpenQuestion& question) {
  if (auto spent = context.budget.spent()) return spent;
  if (is_at_rest(context.search)) return "it is " + name_of(context.search.standing->getState());
  if (question.has_child && !context.budget.has_places(1))
    return "the rest of the candidate budget is kept for other replies";
  return std::nullopt;
}

std::size_t tries_left(const Search& search, const Attempt& attempt) {
  const std::size_t most = search.plan->getSettings().getSession().getTries();
  return most - std::min(most, tries_used(attempt));
}

VariantId found_try(SearchContext& context, const OpenQuestion& question,
                    TryRequest::Reader request) {
  const Search& search = context.search;
  check_language("this kernel", request.getKernel(), *search.task, search.target);
  const VariantId id = context.journal.next_variant_id();
  const std::string model =
      context.retries.model_of(str(request.getJob())).value_or(str(question.request->getModel()));
  const std::string idea = one_line(view(request.getIdea()), kMostTryIdeaBytes);
  found_family(context.journal, Record<Kernel>{request.getKernel()}, [&](Variant::Builder variant) {
    describe_child(variant, *question.request);
    if (is_agent(model)) variant.setOperator(Operator::SESSION);
    variant.setIdea(idea.empty() ? "no idea stated" : idea);
    variant.setJob(request.getJob());
  });
  return id;
}

void record_try(SearchContext& context, const OpenQuestion& question, TryRequest::Reader request) {
  const Search& search = context.search;
  const Attempt& attempt = search.attempts.at(question.attempt);
  if (request.getKernel().getFiles().size() == 0) throw InputError{"this kernel has no file"};
  if (search.learns()) throw InputError{"a search that learns skills takes only your answer"};
  VariantId id = search.twin_of(identity_of(request.getKernel()));
  const auto known = std::ranges::find(attempt.tries, id, &TriedKernel::variant);
  if (known != attempt.tries.end()) {
    if (known->wants_profile || !request.getProfile()) return;
  } else if (id == kNoVariant ? tries_left(search, attempt) == 0
                              : attempt.tries.size() - tries_used(attempt) >= kMostKnownTries) {
    throw InputError{"no try is left; bring your notes up to date, and finish"};
  } else if (id == kNoVariant) {
    if (why_closed(context, question)) return;
    id = found_try(context, question, request);
  }
  context.journal.record([&](Entry::Builder entry) {
    entry.initTried().setJob(request.getJob());
    entry.getTried().setVariant(id);
    entry.getTried().setProfile(request.getProfile());
  });
}

}  // namespace

Record<SessionReport> take_try(SearchContext& context, TryRequest::Reader request) {
  const Search& search = context.search;
  const auto open = search.open_questions.find(str(request.getJob()));
  if (open == search.open_questions.end())
    throw InputError{"the search has closed the job {}", request.getJob()};
  const OpenQuestion& question = open->second;
  if (request.hasKernel()) record_try(context, question, request);

  const Attempt& attempt = search.attempts.at(question.attempt);
  return Record<SessionReport>::build([&](SessionReport::Builder report) {
    auto tries = report.initTries(attempt.tries.size());
    for (unsigned i = 0; i < tries.size(); ++i) describe_try(tries[i], context, attempt.tries[i]);
    report.setTriesLeft(tries_left(search, attempt));
    if (const double budget = search.plan->getBudget().getSeconds(); budget > 0)
      report.setSecondsLeft(std::max(budget - context.journal.seconds(), 0.0));
    if (const auto closed = why_closed(context, question)) report.setClosed(*closed);
    report.setAtRest(is_at_rest(search));
    if (search.champion() != nullptr) report.setChampionLatencyUs(search.champion()->latency_us());
  });
}

}  // namespace cultivar
