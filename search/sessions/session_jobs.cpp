#include "search/sessions/session_jobs.h"

#include <algorithm>

#include "mutators/skills/choice.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "search/breeding/prompt_context.h"

namespace cultivar {
namespace {

/// The one that the open question last went to.
std::string model_asked(const SearchContext& context, const std::string& job) {
  return context.retries.model_of(job).value_or(
      str(context.search.open_questions.at(job).request->getModel()));
}

}  // namespace

void fit_to_model(ProposeJob::Builder request, const Search& search) {
  const Settings::Reader settings = search.plan->getSettings();
  request.setToolTurns(search.settings().getToolTurns());
  request.setBuildTimeoutSeconds(settings.getJudge().getBuildTimeoutSeconds());
  request.disownSession();
  if (!is_agent(view(request.asReader().getModel()))) return;
  SessionSettings::Builder limits = request.initSession();
  limits.setSeconds(settings.getSession().getSeconds());
  limits.setTries(settings.getSession().getTries());
  limits.setUsd(settings.getSession().getUsd());
  request.setWithTools(false);
  // An agent chooses for itself what to rewrite.
  if (request.getOperator() == Operator::INFILL) request.setOperator(Operator::MUTATE);
}

void add_library(ProposeJob::Builder request, const Search& search) {
  std::vector<Record<Skill>> library = skills_of(search);
  std::erase_if(library,
                [&](const Record<Skill>& skill) { return !suits_device(*skill, search.device()); });
  fill(request.initLibrary(library.size()), library);
}

bool travels(const SearchContext& context, const std::string& job) {
  return model_asked(context, job) == kTravellingAgent;
}

bool is_behind(const SearchContext& context, const std::string& job) {
  const Retries::Retry& retry = context.retries.of(job);
  return travels(context, job) &&
         (retry.deferred.empty() || retry.evaluations_seen != context.search.evaluations);
}

bool awaits_sessions(const SearchContext& context) {
  return std::ranges::any_of(context.search.open_questions, [&](const auto& question) {
    const std::string& job = question.first;
    const std::string model = model_asked(context, job);
    if (model != kTravellingAgent) return is_agent(model) && context.fleet.is_leased(job);
    return is_behind(context, job) && context.fleet.models.contains(model) &&
           !context.retries.is_ailing(model) &&
           std::ranges::count(context.models.left(), model) > 0;
  });
}

}  // namespace cultivar
