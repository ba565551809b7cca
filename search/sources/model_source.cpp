#include "search/sources/model_source.h"

#include <algorithm>

#include "mutators/prompt/result_text.h"
#include "population/tries.h"
#include "protocol/model_facts.h"
#include "search/brakes.h"
#include "search/breeding/bandit.h"
#include "search/breeding/model_calls.h"
#include "search/sessions/session_jobs.h"
#include "support/text.h"

namespace cultivar {

bool ModelSource::may_ask(Phase phase) {
  // A prompt needs the device, which the first measurement names.
  return phase == Phase::searching && search_.has_models() && search_.reference.passed() &&
         !search_.is_revising() && context_.has_room() && context_.budget.uncovered_usd() == 0 &&
         !context_.budget.waits_for_dollars() && !context_.models.brake();
}

bool ModelSource::can_infill(const ModelWork& work) {
  return work.repairs == nullptr && !work.exercise &&
         context_.islands.parents(true).first != nullptr;
}

std::optional<std::string> ModelSource::model_for(const ModelWork& work,
                                                  std::vector<std::string> usable) {
  if (work.repairs != nullptr && std::ranges::count(usable, work.repairs->model) > 0)
    return work.repairs->model;
  if (std::ranges::any_of(usable, only_infills) && !can_infill(work))
    std::erase_if(usable, only_infills);
  return usable.empty() ? std::nullopt : std::optional{choose_model(search_, usable)};
}

std::optional<Record<Job>> ModelSource::start(const Work& work, const WorkerSlot& slot) {
  const auto& wanted = std::get<ModelWork>(work);
  const auto model = model_for(wanted, context_.models.to_ask_of(*slot.models));
  if (!model) return std::nullopt;
  const Record<ProposeJob> request =
      write_request(context_.journal, context_.islands, wanted, *model)
          .with([&](ProposeJob::Builder fitted) { fit_to_model(fitted, search_); });
  // Working out a reservation writes the whole prompt.
  if (context_.budget.share().usd > 0 &&
      !context_.budget.covers(reservation_for(context_.journal, *request)))
    return std::nullopt;
  return propose_job(record_question(context_.journal, request, wanted.repairs), *model);
}

Record<Job> ModelSource::propose_job(const std::string& id, const std::string& model) {
  context_.retries.note_asked(id, model, search_.evaluations);
  return Record<Job>::build([&](Job::Builder job) {
    job.setId(id);
    job.setSearch(search_.id);
    job.setTask(search_.task_hash);
    job.setPropose(*search_.open_questions.at(id).request);
    ProposeJob::Builder request = job.getPropose();
    // A conversation is in one provider's own words.
    if (view(request.getModel()) != model) request.disownConversation();
    request.setModel(model);
    // The settings may have been mended since it was first asked.
    request.setSettings(*settings_for(model, search_.plan->getSettings().getModel()));
    if (search_.settings().getToolTurns() == 0) request.setWithTools(false);
    fit_to_model(request, search_);
    if (!request.hasSession()) return;
    add_library(request, search_);
    // A workspace that travels may be open for days.
    fill(request.initNotes(search_.notes.size()), search_.notes);
  });
}

ResultOutcome ModelSource::finish(Result::Reader result) {
  if (!result.isProposed()) return {ResultOutcome::unwanted};
  Journal& journal = context_.journal;
  const std::string model = str(result.getProposed().getTranscript().getModel());
  const bool was_known = bills_past_cap(journal.population(), model);
  const auto open = search_.open_questions.find(str(result.getJob()));
  const Attempt* attempt =
      open == search_.open_questions.end() ? nullptr : &search_.attempts.at(open->second.attempt);
  const bool leaves_workspace = attempt != nullptr && model != kTravellingAgent &&
                                view(open->second.request->getModel()) == kTravellingAgent;
  record_answer(journal, str(result.getJob()), result.getProposed());
  for (const auto& [name, streak] : search_.streaks) {
    if (search_.is_active() && streak.refusals >= kRefusalsTolerated &&
        context_.models.left().empty())
      journal.set_state(State::FAILED, context_.models.why_given_up(name).value_or(""));
  }
  if (leaves_workspace) {
    return {ResultOutcome::recorded,
            fmt::format("warning: {} has answered in place of the workspace {}, whose queue is not "
                        "judged; give any kernel in it with --start",
                        model, result.getJob())};
  }
  if (attempt != nullptr && attempt->is_session) {
    return {ResultOutcome::recorded,
            fmt::format("{}: the session of attempt {} made {}, and {}", search_.task->getName(),
                        attempt->number, tries_text(tries_used(*attempt)),
                        one_line(view(attempt->answer->getReason()), 400))};
  }
  if (was_known || !bills_past_cap(journal.population(), model)) return {ResultOutcome::recorded};
  return {ResultOutcome::recorded,
          fmt::format(
              "warning: {} has billed more tokens than model.max_tokens allows, so the calls that "
              "are out may pass the dollar budget. Each further call reserves model.context_tokens",
              model)};
}

std::optional<std::string> ModelSource::give_up(const std::string& job, const std::string& reason) {
  if (!search_.open_questions.contains(job)) return std::nullopt;
  record_failed_try(context_.journal, job, true);
  abandon_question(context_.journal, job, reason);
  return fmt::format("{}: the request {} is given up, since {}", search_.task->getName(), job,
                     reason);
}

}  // namespace cultivar
