#include "search/breeding/conclusions.h"

#include "population/conclusion.h"
#include "protocol/model_facts.h"
#include "search/breeding/model_calls.h"

namespace cultivar {
namespace {

void abandon_unanswerable(SearchContext& context) {
  const Search& search = context.search;
  if (search.open_questions.empty() || !search.has_models() || !all_only_infill(search)) return;
  for (const auto& [job, question] : std::map{search.open_questions}) {
    if (question.request->getOperator() == Operator::INFILL || context.fleet.is_leased(job))
      continue;
    record_failed_try(context.journal, job, bills_each_try(view(question.request->getModel())));
    abandon_question(context.journal, job, "no model that can answer it is left");
  }
}

}  // namespace

void conclude_attempts(SearchContext& context) {
  abandon_unanswerable(context);
  const Search& search = context.search;
  // A copy, since concluding an attempt takes it out of the set.
  for (const std::string& id : std::set<std::string>{search.open_attempts}) {
    const Attempt& attempt = search.attempts.at(id);
    if (attempt.awaiting || needs_repair(search, attempt)) continue;
    if (attempt.child != kNoVariant) {
      const Family& family = search.family_of(attempt.child);
      if (!context.knobs.is_tuned(family) || has_claim(search, family)) continue;
    }
    context.journal.record(
        [&](Entry::Builder entry) { entry.setConcluded(*conclude(search, attempt)); });
  }
}

}  // namespace cultivar
