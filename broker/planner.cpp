#include "broker/planner.h"

#include <algorithm>

#include "broker/admission.h"
#include "broker/bandit.h"
#include "broker/questions.h"
#include "population/conclusion.h"
#include "population/steering.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr Seconds kPollInterval{2};
constexpr Seconds kLongestBackoff{300};
constexpr unsigned kFaultsTolerated = 3;
constexpr unsigned kRefusalsTolerated = 5;

}  // namespace

Planner::Planner(Ledger& ledger, SearchId id, const Roster& roster)
    : journal_{ledger, id}, search_{journal_.search()}, roster_{roster} {}

bool Planner::is_active() const {
  const State state = search_.standing->getState();
  return state == State::RUNNING || state == State::WAITING;
}

void Planner::adopt(Submission::Reader submission) {
  adopt_submission(journal_, submission);
  setbacks_.clear();
  asked_of_.clear();
  ailing_.clear();
  out_of_money_ = false;
  stand(State::RUNNING, "");
}

void Planner::steer(Steering::Reader steering) {
  if (steering.isAdd()) return add_start(journal_, steering.getAdd());
  check_steer(search_, steering.getSteer());
  journal_.record([&](Entry::Builder entry) { entry.setSteered(steering.getSteer()); });
}

void Planner::allow(const Share& share) {
  out_of_money_ &= share.usd <= share_.usd;
  share_ = share;
}

void Planner::stand(State state, const std::string& reason, bool bad_input) {
  if (search_.standing->getState() == state && view(search_.standing->getReason()) == reason)
    return;
  journal_.record([&](Entry::Builder entry) {
    Standing::Builder standing = entry.initStanding();
    standing.setState(state);
    standing.setReason(reason);
    standing.setBadInput(bad_input);
  });
}

bool Planner::is_free(const std::string& job, Instant now) const {
  const auto setback = setbacks_.find(job);
  return !roster_.is_leased(job) && (setback == setbacks_.end() || now >= setback->second.retry_at);
}

bool Planner::has_places(std::size_t count) const {
  // Each awaited reply has a place kept for it.
  const std::uint64_t most = share_.candidates;
  const std::size_t awaited =
      search_.plan->getModels().size() > 0 ? search_.open_questions.size() : 0;
  return most == 0 || search_.candidates() + awaited + count <= most;
}

bool Planner::has_room() { return has_places(2) || (has_places(1) && !splicer_.has_plan()); }

bool Planner::is_splice_due(bool ending) {
  const bool is_last_chance =
      (ending || !has_places(2)) && search_.unscreened.empty() && !referee_.title_bout(ending);
  return has_places(1) && (is_last_chance || (!ending && splicer_.is_overdue())) &&
         splicer_.has_plan();
}

std::optional<std::string> Planner::spent_budget() const {
  const Budget::Reader budget = search_.plan->getBudget();
  if (budget.getSeconds() > 0 && journal_.seconds() >= budget.getSeconds()) {
    return "the time budget is spent";
  }
  if (share_.candidates > 0 && search_.candidates() >= share_.candidates) {
    return "the candidate budget is spent";
  }
  return std::nullopt;
}

bool Planner::is_offered(const std::string& model) const {
  return std::ranges::any_of(roster_.workers(), [&](const auto& entry) {
    return std::ranges::count(to_strings(entry.second.offer->getModels()), model) > 0;
  });
}

std::vector<std::string> Planner::models_to_ask() const {
  const std::vector<std::string> planned = to_strings(search_.plan->getModels());
  std::vector<std::string> well = planned;
  std::erase_if(well, [&](const std::string& model) { return ailing_.contains(model); });
  return std::ranges::all_of(well, only_infills) ? planned : well;
}

bool Planner::is_paused() const {
  return std::ranges::any_of(models_to_ask(),
                             [&](const std::string& model) { return ailing_.contains(model); });
}

bool Planner::has_measuring_to_do(bool ending) {
  return referee_.opening() || !search_.unscreened.empty() || referee_.title_bout(ending) ||
         referee_.exam() || is_splice_due(ending) ||
         (!ending && has_room() &&
          (sweep_.neediest() != nullptr || breeder_.unprofiled() != nullptr));
}

bool Planner::has_asking_to_do() {
  return search_.plan->getModels().size() > 0 && has_room() && !out_of_money_ &&
         breeder_.next_order();
}

std::optional<std::string> Planner::reason_to_end() {
  if (auto spent = spent_budget()) return spent;
  const bool has_model = search_.plan->getModels().size() > 0;
  if (has_measuring_to_do(false) || has_asking_to_do() ||
      (has_model && !search_.open_questions.empty())) {
    return std::nullopt;
  }
  if (out_of_money_) return "the dollar budget cannot cover another model call";
  if (search_.plan->getLearns() && search_.best_start() == nullptr)
    return "the expert's kernel did not pass";
  if (search_.plan->getLearns()) return "nothing is left to learn from this kernel";
  if (has_model && !has_room()) return "the candidate budget is spent";
  if (has_model)
    return "no kernel that passed has a region to infill; add a --model that can write one";
  return search_.champion() != nullptr
             ? "no knob setting is left to try; name a --model to go on"
             : "no starting kernel passed; mend one, or name a --model to write one";
}

void Planner::review() {
  if (!is_active()) return;
  conclude_attempts();
  starved_ = false;
  if (const auto reason = reason_to_end()) {
    const bool over = !has_measuring_to_do(true) && !referee_.closing();
    stand(over ? State::FINISHED : State::RUNNING, over ? *reason : "");
    return;
  }
  if (is_paused()) {
    starved_ = !has_measuring_to_do(false);
    stand(State::RUNNING, "model work is paused: " + ailing_.begin()->second.reason);
    return;
  }
  starved_ =
      !has_measuring_to_do(false) && !roster_.workers().empty() &&
      std::ranges::none_of(models_to_ask(), [&](const auto& model) { return is_offered(model); });
  if (starved_) {
    stand(State::RUNNING, fmt::format("no worker offers {}; start one with that --model",
                                      join(to_strings(search_.plan->getModels()), " or ")));
    return;
  }
  const auto advice_on = [&](const auto& question) {
    const auto setback = setbacks_.find(question.first);
    return setback == setbacks_.end() ? std::string{} : setback->second.deferred;
  };
  const auto& awaited = search_.open_questions;
  const bool waiting = !awaited.empty() &&
                       std::ranges::none_of(awaited, &std::string::empty, advice_on) &&
                       !has_measuring_to_do(false) && !has_asking_to_do();
  stand(waiting ? State::WAITING : State::RUNNING, waiting ? advice_on(*awaited.begin()) : "");
}

void Planner::conclude_attempts() {
  // A copy, since concluding an attempt takes it out of the set.
  for (const std::string& id : std::set<std::string>{search_.open_attempts}) {
    const Attempt& attempt = search_.attempts.at(id);
    if (attempt.awaiting || breeder_.needs_repair(attempt)) continue;
    if (attempt.child != kNoVariant) {
      const Family& family = search_.family_of(attempt.child);
      if (!sweep_.is_tuned(family) || referee_.has_claim(family)) continue;
    }
    journal_.record([&](Entry::Builder entry) { entry.setConcluded(*conclude(search_, attempt)); });
  }
}

std::optional<Record<Job>> Planner::next_evaluation(Instant now) {
  const auto job_if_free = [&](const std::optional<Referee::Bout>& bout) {
    return bout && is_free(bout->id, now) ? std::optional{referee_.write_job(*bout)} : std::nullopt;
  };
  if (const auto opening = referee_.opening()) return job_if_free(opening);

  if (auto job = job_if_free(referee_.exam())) return job;

  const bool ending = reason_to_end().has_value();
  // It is brief, and model calls wait for it.
  if (const Family* parent = !ending && has_room() ? breeder_.unprofiled() : nullptr) {
    if (auto job = job_if_free(referee_.profile(*parent))) return job;
  }
  const bool title_at_stake =
      std::ranges::any_of(roster_.jobs_of(search_.id),
                          [&](const std::string& job) { return referee_.is_title_bout(job); });
  // An ending search sees its last screens in first, so that it duels the best of them alone.
  if (!title_at_stake && (!ending || search_.unscreened.empty())) {
    if (auto job = job_if_free(referee_.title_bout(ending))) return job;
  }
  for (const VariantId id : search_.unscreened) {
    if (auto job = job_if_free(referee_.screen(id))) return job;
  }
  if (is_splice_due(ending)) return referee_.write_job(referee_.screen(splicer_.add_splice()));
  if (ending) {
    return title_at_stake || has_measuring_to_do(true) ? std::nullopt
                                                       : job_if_free(referee_.closing());
  }
  if (!has_room()) return std::nullopt;
  const Family* family = sweep_.neediest();
  if (family == nullptr) return std::nullopt;
  return referee_.write_job(referee_.screen(sweep_.add_trial(*family)));
}

std::optional<Record<Job>> Planner::next_proposal(const std::vector<std::string>& offered,
                                                  Instant now) {
  if (!is_paused())
    std::erase_if(ailing_, [&](const auto& entry) { return now >= entry.second.rests_until; });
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
    const bool is_there = has(planned, asked) && (!knows_fleet || is_offered(asked));
    const std::string& model = is_there || able.empty() ? asked : able.front();
    if (!has(able, model) || !is_free(id, now)) continue;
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
  out_of_money_ = share_.usd > 0 &&
                  !(committed_usd(search_) + reservation_for(*search_.task, *job) <= share_.usd);
  if (out_of_money_) return std::nullopt;
  return propose_job(record_question(journal_, job, order.repairs), *model);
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
  asked_of_[id] = model;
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

std::optional<std::string> Planner::accept(Result::Reader result, bool leased, Instant now) {
  const std::string job = str(result.getJob());
  // A worker may still hold results from a store that this broker has never seen.
  if (!job.starts_with(journal_.job_id(""))) return std::nullopt;
  switch (result.which()) {
    case Result::EVALUATION:
      return accept_evaluation(job, result.getEvaluation(), now);
    case Result::PROPOSED:
      record_answer(journal_, job, result.getProposed());
      if (const auto asked = asked_of_.extract(job)) ailing_.erase(asked.mapped());
      out_of_money_ = false;
      if (is_active() && search_.totals.refusals_in_a_row >= kRefusalsTolerated) {
        stand(State::FAILED,
              fmt::format("the model turned down {} requests in a row. Last, {}; if its context is "
                          "too small, lower model.max_tokens",
                          search_.totals.refusals_in_a_row,
                          result.getProposed().getProposal().getReason()));
      }
      break;
    case Result::DEFERRED:
      setbacks_[job] = {.retry_at = now + kPollInterval, .deferred = str(result.getDeferred())};
      return std::nullopt;
    case Result::FAULT:
      return leased ? suffer(job, result.getFault(), now) : std::nullopt;
  }
  setbacks_.erase(job);
  return std::nullopt;
}

std::optional<std::string> Planner::accept_evaluation(const std::string& job,
                                                      Evaluation::Reader evaluation, Instant now) {
  if (search_.evaluated_jobs.contains(job)) return std::nullopt;
  const Member* champion = search_.champion();
  const bool is_opening = referee_.opening().has_value();
  if (!referee_.accept(job, evaluation)) {
    const auto misfit = Record<Fault>::build([&](Fault::Builder fault) {
      fault.setReason(
          fmt::format("a result from {} does not fit its search; check that worker's version",
                      evaluation.getWorker()));
    });
    return suffer(job, *misfit, now);
  }
  setbacks_.erase(job);
  if (is_opening && evaluation.getSurvey().getWarnings().size() > 0) {
    const std::string prefix = fmt::format("warning: {}: ", search_.task->getName());
    return prefix + join(to_strings(evaluation.getSurvey().getWarnings()), "\n" + prefix);
  }

  // Most kernels fail quietly. The user hears of their own, and of a champion.
  for (const Measurement::Reader found : evaluation.getMeasurements()) {
    if (found.getVerdict() == Verdict::PASS || found.getVerdict() == Verdict::PENDING) continue;
    const Member& member = search_.members.at(found.getVariant());
    const bool is_start = member.variant->getOperator() == Operator::START;
    if (!is_start && &member != champion) continue;
    return fmt::format(
        "{}: {} failed ({}): {}", search_.task->getName(),
        is_start ? str(member.variant->getIdea()) : fmt::format("the champion, #{},", member.id()),
        name_of(found.getVerdict()), found.getReason());
  }
  return std::nullopt;
}

std::optional<std::string> Planner::suffer(const std::string& job, Fault::Reader fault,
                                           Instant now) {
  record_failed_try(journal_, job, fault.getMayBeBilled());
  out_of_money_ = false;
  if (!is_active() || search_.answers.contains(job)) return std::nullopt;
  Setback& setback = setbacks_[job];
  ++(fault.getOutOfCredit() ? setback.pauses : setback.faults);
  if ((fault.getOutOfCredit() || setback.faults >= kFaultsTolerated) && asked_of_.contains(job))
    ailing_[asked_of_[job]] = {str(fault.getReason()), now + kLongestBackoff};
  // A model that has answered before is worth waiting for, however long its outage.
  const bool outage = search_.open_questions.contains(job) && !search_.answers.empty();
  if (fault.getPermanent() || (setback.faults >= kFaultsTolerated && !outage)) {
    stand(State::FAILED, str(fault.getReason()), fault.getBadInput());
    return std::nullopt;
  }
  setback.retry_at =
      now + std::min(Seconds{std::exp2(setback.faults + setback.pauses - 1)}, kLongestBackoff);
  return fmt::format("{}: {} (it will be tried again)", search_.task->getName(), fault.getReason());
}

}  // namespace cultivar
