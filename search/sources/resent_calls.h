#pragma once

#include <algorithm>

#include "protocol/model_facts.h"
#include "search/breeding/model_calls.h"
#include "search/sessions/session_jobs.h"
#include "search/sources/model_source.h"

namespace cultivar {

/// Asks again each question that has no answer yet. A closing search asks only for the visits that
/// bring travelling workspaces their results.
class ResentCalls final : public ModelSource {
 public:
  using ModelSource::ModelSource;

  bool due(Phase phase, const Take& take) override {
    const auto& open = search_.open_questions;
    if (open.empty() || !search_.has_models()) return false;
    const bool has_model = !context_.models.left().empty();
    for (auto next = open.begin(); next != open.end();) {
      // Taking a question may close it.
      const std::string id = next++->first;
      if (phase == Phase::closing && !is_behind(context_, id)) continue;
      if ((has_model || context_.fleet.is_leased(id)) && take(ModelWork{id})) return true;
    }
    return false;
  }

  /// The questions of a model that is no longer planned, is ailing or has left go to another.
  std::optional<Record<Job>> start(const Work& work, const WorkerSlot& slot) override {
    const std::string& id = std::get<ModelWork>(work).id;
    const ProposeJob::Reader request = *search_.open_questions.at(id).request;
    std::vector<std::string> able = context_.models.to_ask_of(*slot.models);
    if (request.getOperator() != Operator::INFILL) std::erase_if(able, only_infills);

    const Seconds waited = context_.placement.since_first_offer(slot.now);
    const std::string asked = str(request.getModel());
    // A travelling workspace may hold kernels, so it waits for its own worker however long.
    const bool is_there =
        (asked == kTravellingAgent && std::ranges::count(context_.models.left(), asked) > 0) ||
        (std::ranges::count(context_.models.to_ask(), asked) > 0 &&
         (waited <= context_.fleet.lease || context_.fleet.models.contains(asked)));
    const std::string& model = is_there || able.empty() ? asked : able.front();
    if (std::ranges::count(able, model) == 0) return std::nullopt;
    if (context_.budget.spent() && model != kTravellingAgent) return std::nullopt;
    // An earlier broker sent it, and its worker may not have been heard from yet.
    if (!context_.retries.model_of(id) && bills_each_try(asked) &&
        waited <= roll_call(context_.fleet.lease))
      return std::nullopt;

    Record<Job> job = propose_job(id, model);
    const bool is_paid_for =
        record_next_try(context_.journal, id, job->getPropose(), context_.budget.share().usd);
    return is_paid_for ? std::optional{job} : std::nullopt;
  }
};

}  // namespace cultivar
