#include "search/state_reasons.h"

#include <algorithm>

#include "protocol/model_facts.h"
#include "search/breeding/model_calls.h"
#include "search/sessions/session_jobs.h"
#include "support/text.h"

namespace cultivar {

std::optional<std::string> why_nothing_is_left(SearchContext& context) {
  const Search& search = context.search;
  if (auto reason = context.models.brake()) return reason;
  if (search.has_models() && context.has_room() && context.budget.waits_for_dollars())
    return std::nullopt;
  if (const double usd = context.budget.uncovered_usd(); usd > 0) {
    const auto passes_cap = [&](const std::string& model) {
      return bills_past_cap(context.journal.population(), model);
    };
    const std::vector<std::string> models = context.models.left();
    return fmt::format(
        "the dollar budget cannot cover another model call, which may cost {}; raise --usd or "
        "--usd-per-task, or lower {}",
        format_dollars(usd),
        std::ranges::any_of(models, is_agent)     ? "session.usd"
        : std::ranges::any_of(models, passes_cap) ? "model.context_tokens"
                                                  : "model.max_tokens");
  }
  if (search.learns() && search.best_start() == nullptr) return "the expert's kernel did not pass";
  if (search.learns()) return "nothing is left to learn from this kernel";
  if (search.has_models() && !context.has_room()) return "the candidate budget is spent";
  if (search.has_models())
    return "no kernel that passed has a region to infill; add a --model that can write one";
  return search.champion() != nullptr
             ? "no knob setting is left to try; name a --model to go on"
             : "no starting kernel passed; mend one, or name a --model to write one";
}

std::pair<State, std::string> state_of_model_work(const SearchContext& context, bool needs_device,
                                                  const std::function<bool()>& has_new_question) {
  const auto& awaited = context.search.open_questions;
  if (context.models.waits_for_ailing_model())
    return {State::RUNNING, "model work is paused: " + context.retries.ailment()};
  if (needs_device || context.fleet.evaluates_any(context.journal.job_id("")))
    return {State::RUNNING, ""};
  if (awaited.empty() && context.budget.waits_for_dollars())
    return {State::WAITING, "the other tasks have the next claim on the dollar budget"};
  const std::vector<std::string> wanted = context.models.to_ask();
  if (context.fleet.has_workers && !wanted.empty() &&
      std::ranges::none_of(
          wanted, [&](const auto& model) { return context.fleet.models.contains(model); })) {
    return {State::RUNNING,
            fmt::format("no worker offers {}; start one with that --model", join(wanted, " or "))};
  }
  const auto advice_on = [&](const auto& question) {
    return is_behind(context, question.first) ? "" : context.retries.of(question.first).deferred;
  };
  if (awaited.empty() || std::ranges::any_of(awaited, &std::string::empty, advice_on) ||
      has_new_question())
    return {State::RUNNING, ""};
  return {State::WAITING, advice_on(*awaited.begin())};
}

}  // namespace cultivar
