// The part of Planner that decides whether a model is asked, and which.

#include <algorithm>

#include "broker/bandit.h"
#include "broker/brakes.h"
#include "broker/planner.h"
#include "broker/questions.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "support/text.h"

namespace cultivar {

std::optional<std::string> Planner::why_given_up(const std::string& model) const {
  if (auto fault = setbacks_.retirement_of(model)) return fault;
  static const Streaks kNone;
  return reason_to_give_up(search_, model, share_.streaks ? *share_.streaks : kNone);
}

std::vector<std::string> Planner::models_left() const {
  std::vector<std::string> left = to_strings(search_.plan->getModels());
  const bool could_write = !std::ranges::all_of(left, only_infills);
  std::erase_if(left, [&](const std::string& model) { return why_given_up(model).has_value(); });
  if (could_write && std::ranges::all_of(left, only_infills)) left.clear();
  return left;
}

std::optional<std::string> Planner::brake() const {
  if (search_.plan->getModels().size() == 0) return std::nullopt;
  if (!models_left().empty()) return reason_to_stop_asking(search_);
  std::vector<std::string> reasons;
  for (const std::string& model : to_strings(search_.plan->getModels())) {
    if (const auto reason = why_given_up(model)) reasons.push_back(*reason);
  }
  return "no model is left to ask: " + join(reasons, "; ");
}

std::optional<std::string> Planner::news_of_models() {
  for (const std::string& model : to_strings(search_.plan->getModels())) {
    const auto reason = why_given_up(model);
    if (reason && !models_left().empty() && told_of_.insert(model).second)
      return fmt::format("{}: one model is given up: {}", search_.task->getName(), *reason);
  }
  return std::nullopt;
}

void Planner::fail_without_models(const std::string& reason, bool bad_input) {
  if (models_left().empty()) stand(State::FAILED, reason, bad_input);
}

void Planner::abandon_unanswerable() {
  if (search_.open_questions.empty()) return;
  const std::vector<std::string> models = to_strings(search_.plan->getModels());
  if (models.empty() || !std::ranges::all_of(models, only_infills)) return;
  for (const auto& [job, question] : std::map{search_.open_questions}) {
    if (question.request->getOperator() == Operator::INFILL || roster_.is_leased(job)) continue;
    record_failed_try(journal_, job, bills_each_try(view(question.request->getModel())));
    abandon_question(journal_, job, "no model that can answer it is left");
  }
}

bool Planner::waits_for_dollars() const {
  if (uncovered_usd_ > 0) return share_.may_get_usd;
  return std::isfinite(share_.usd_due) && search_.committed_usd() >= share_.usd_due;
}

bool Planner::awaits_replies() const {
  if (search_.open_questions.empty() || search_.plan->getModels().size() == 0) return false;
  return !models_left().empty() ||
         std::ranges::any_of(search_.open_questions,
                             [&](const auto& each) { return roster_.is_leased(each.first); });
}

std::vector<std::string> Planner::models_to_ask() const {
  const std::vector<std::string> planned = models_left();
  std::vector<std::string> well = planned;
  std::erase_if(well, [&](const std::string& model) { return setbacks_.is_ailing(model); });
  return std::ranges::all_of(well, only_infills) ? planned : well;
}

bool Planner::waits_for_ailing_model() const {
  return std::ranges::any_of(models_to_ask(),
                             [&](const std::string& model) { return setbacks_.is_ailing(model); });
}

bool Planner::has_asking_to_do() {
  return search_.plan->getModels().size() > 0 && has_room() && uncovered_usd_ == 0 &&
         !waits_for_dollars() && !brake() && breeder_.next_order();
}

void Planner::review_models() {
  if (waits_for_ailing_model())
    return stand(State::RUNNING, "model work is paused: " + setbacks_.ailment());
  if (has_measuring_) return stand(State::RUNNING, "");
  if (search_.open_questions.empty() && waits_for_dollars())
    return stand(State::WAITING, "the other tasks have the next claim on the dollar budget");
  const std::vector<std::string> wanted = models_to_ask();
  if (!roster_.workers().empty() && !wanted.empty() &&
      std::ranges::none_of(wanted, [&](const auto& model) { return roster_.offers(model); })) {
    return stand(State::RUNNING, fmt::format("no worker offers {}; start one with that --model",
                                             join(wanted, " or ")));
  }
  const auto advice_on = [&](const auto& question) {
    return setbacks_.of(question.first).deferred;
  };
  const auto& awaited = search_.open_questions;
  const bool waiting = !awaited.empty() &&
                       std::ranges::none_of(awaited, &std::string::empty, advice_on) &&
                       !has_asking_to_do();
  stand(waiting ? State::WAITING : State::RUNNING, waiting ? advice_on(*awaited.begin()) : "");
}

std::optional<Record<Job>> Planner::next_proposal(const std::vector<std::string>& offered,
                                                  Opening opening) {
  const Instant now = opening.now;
  if (!waits_for_ailing_model()) setbacks_.end_rests(now);
  // After a restart, every worker has a lease's time to be heard from.
  if (!first_offered_) first_offered_ = now;
  const bool knows_fleet = now - *first_offered_ > roster_.lease();
  const std::vector<std::string> planned = models_to_ask();
  const auto has = [](const auto& names, std::string_view name) {
    return std::ranges::count(names, name) > 0;
  };
  std::vector<std::string> usable = planned;
  std::erase_if(usable, [&](const std::string& name) { return !has(offered, name); });
  if (usable.empty() || spent_budget()) return std::nullopt;

  for (const auto& [id, question] : search_.open_questions) {
    // The questions of a model that is no longer planned, is ailing or has left go to another.
    std::vector<std::string> able = usable;
    if (question.request->getOperator() != Operator::INFILL) std::erase_if(able, only_infills);
    const std::string asked = str(question.request->getModel());
    const bool is_there = has(planned, asked) && (!knows_fleet || roster_.offers(asked));
    const std::string& model = is_there || able.empty() ? asked : able.front();
    if (!has(able, model) || !is_free(id, opening)) continue;
    // An earlier broker sent it, and its worker may not have been heard from yet.
    if (!setbacks_.was_asked(id) && bills_each_try(asked) &&
        now - *first_offered_ <= roster_.roll_call()) {
      continue;
    }
    Record<Job> job = propose_job(id, model);
    const bool is_paid_for =
        record_next_try(journal_, str(job->getId()), job->getPropose(), share_.usd);
    return is_paid_for ? std::optional{job} : std::nullopt;
  }
  if (!has_asking_to_do()) return std::nullopt;

  const Breeder::Order order = breeder_.next_order().value();
  const auto model = model_for(order, usable);
  if (!model) return std::nullopt;
  const Record<ProposeJob> job = breeder_.write_job(order, *model);
  if (!can_cover(*job)) return std::nullopt;
  return propose_job(record_question(journal_, job, order.repairs), *model);
}

bool Planner::can_cover(ProposeJob::Reader job) {
  if (share_.usd == 0) return true;
  const double needed = reservation_for(journal_, job);
  if (search_.committed_usd() + needed <= share_.usd) return true;
  uncovered_usd_ = std::isnan(needed) ? INFINITY : std::max(needed, 1e-12);
  stir();
  return false;
}

std::optional<std::string> Planner::model_for(const Breeder::Order& order,
                                              std::vector<std::string> usable) {
  if (order.repairs != nullptr && std::ranges::count(usable, order.repairs->model) > 0)
    return order.repairs->model;
  if (std::ranges::any_of(usable, only_infills) && !breeder_.can_infill(order))
    std::erase_if(usable, only_infills);
  return usable.empty() ? std::nullopt : std::optional{choose_model(search_, usable)};
}

Record<Job> Planner::propose_job(const std::string& id, const std::string& model) {
  setbacks_.note_asked(id, model);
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
  });
}

}  // namespace cultivar
