#include "broker/planner.h"

#include <algorithm>

#include "broker/admission.h"
#include "broker/bandit.h"
#include "broker/brakes.h"
#include "broker/questions.h"
#include "population/conclusion.h"
#include "population/steering.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Work that is still under way so long after the deadline is dropped.
constexpr Seconds kGrace{10};
constexpr double kMostShareForClosing = 0.5;

}  // namespace

Planner::Planner(Ledger& ledger, SearchId id, const Roster& roster, Effort& effort)
    : journal_{ledger, id},
      search_{journal_.search()},
      roster_{roster},
      sweep_{journal_, genomes_, effort} {}

bool Planner::waits_its_turn() const {
  return search_.standing->getState() == State::RUNNING && has_measuring_ &&
         unserved_ == Seconds{0} && !roster_.leases_any(journal_.job_id(""));
}

void Planner::adopt(Submission::Reader submission) {
  adopt_submission(journal_, submission);
  if (search_.totals.quarantined > 0)
    journal_.record([](Entry::Builder entry) { entry.initQuarantined(); });
  set_going();
}

void Planner::set_going() {
  setbacks_ = {};
  leased_through_ = kNoVariant;
  uncovered_usd_ = 0;
  is_closing_ = false;
  told_of_.clear();
  stand(State::RUNNING, "");
  stir();
}

void Planner::control(Control::Reader control) {
  if (control.getAction() == Control::Action::STOP) return stop("`cultivar resume` goes on");
  if (control.getAction() == Control::Action::RESUME) {
    amend_plan(journal_, control);
    return set_going();
  }
  if (is_active()) stand(State::PAUSED, "`cultivar resume` goes on");
}

void Planner::stop(const std::string& reason) {
  if (is_active() || search_.standing->getState() == State::PAUSED) stand(State::STOPPED, reason);
}

void Planner::pass_time(Seconds elapsed) {
  const State state = search_.standing->getState();
  if (state != State::RUNNING && !(state == State::WAITING && waits_for_dollars())) return;
  const bool is_served = roster_.devices_for(search_).measuring > 0;
  unserved_ = is_served ? Seconds{0} : unserved_ + elapsed;
  if (is_served || !search_.seats.empty()) journal_.pass_time(elapsed);
}

bool Planner::is_unreached() const {
  return search_.seats.empty() && !roster_.leases_any(journal_.job_id(""));
}

bool Planner::is_opening() const {
  return search_.seats.empty() ||
         (search_.champions.empty() && search_.members.size() == search_.starts.size());
}

void Planner::steer(Steering::Reader steering) {
  stir();
  if (steering.isAdd()) return add_start(journal_, steering.getAdd());
  check_steer(search_, steering.getSteer());
  journal_.record([&](Entry::Builder entry) { entry.setSteered(steering.getSteer()); });
}

void Planner::allow(const Share& share) {
  const bool was_waiting = waits_for_dollars();
  const bool has_changed = share.candidates != share_.candidates ||
                           (uncovered_usd_ > 0 && share.may_get_usd != share_.may_get_usd);
  share_ = share;
  const bool is_covered =
      uncovered_usd_ > 0 && search_.committed_usd() + uncovered_usd_ <= share.usd;
  if (is_covered) uncovered_usd_ = 0;
  if (is_covered || has_changed || was_waiting != waits_for_dollars()) stir();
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

bool Planner::is_free(const std::string& job, Opening opening) const {
  const Setbacks::Setback& setback = setbacks_.of(job);
  return !roster_.is_leased(job) && opening.now >= setback.retry_at &&
         (opening.takes_suspects || setback.deaths == 0);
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
  return has_places(1) && (is_last_chance ? splicer_.has_plan() : !ending && splicer_.is_overdue());
}

std::optional<std::string> Planner::spent_budget() const {
  if (is_closing_ || is_time_to_close()) return "the time budget is spent";
  if (share_.candidates > 0 && search_.candidates() >= share_.candidates) {
    return "the candidate budget is spent";
  }
  return std::nullopt;
}

bool Planner::is_time_to_close() const {
  const double budget = search_.plan->getBudget().getSeconds();
  if (budget == 0) return false;
  const double devices = std::max(roster_.devices_for(search_).measuring, 1U);
  const double closing =
      std::max(share_.closing_seconds / devices, 2 * search_.longest_job_seconds);
  return journal_.seconds() >= budget - std::min(closing, kMostShareForClosing * budget);
}

bool Planner::is_overdue() const {
  const double budget = search_.plan->getBudget().getSeconds();
  // A champion that was taken back is replaced, however late that is.
  return budget > 0 && journal_.seconds() >= budget + kGrace.count() &&
         (search_.era == 0 || search_.champion() != nullptr);
}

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

bool Planner::has_measuring_to_do(bool ending) {
  return !search_.unscreened.empty() || referee_.opening() || referee_.title_bout(ending) ||
         referee_.exam() || is_splice_due(ending) ||
         (!ending && has_room() &&
          (sweep_.neediest() != nullptr || breeder_.unprofiled() != nullptr));
}

bool Planner::has_asking_to_do() {
  return search_.plan->getModels().size() > 0 && has_room() && uncovered_usd_ == 0 &&
         !waits_for_dollars() && !brake() && breeder_.next_order();
}

std::optional<std::string> Planner::reason_to_end() {
  if (auto spent = spent_budget()) return spent;
  const bool has_model = search_.plan->getModels().size() > 0;
  if (has_measuring_to_do(false) || has_asking_to_do() || awaits_replies()) return std::nullopt;
  if (auto reason = brake()) return reason;
  if (has_model && has_room() && waits_for_dollars()) return std::nullopt;
  if (uncovered_usd_ > 0) {
    return fmt::format(
        "the dollar budget cannot cover another model call, which may cost {}; raise --usd, or "
        "lower model.max_tokens",
        format_dollars(uncovered_usd_));
  }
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

std::string Planner::lack_of_device() const {
  if (!has_measuring_ || unserved_ < roster_.roll_call()) return "";
  const std::string kind =
      search_.device_class.empty() ? name_of(search_.target) : search_.device_class;
  if (roster_.devices_for(search_).doubted == 0) {
    const std::string offered = roster_.classes();
    return fmt::format("no worker offers {}{}; start one with `cultivar worker`", kind,
                       offered.empty() ? "" : " to suit it (the fleet has " + offered + ")");
  }
  return fmt::format("every {} worker is failing its canary; see `cultivar status --workers`",
                     kind);
}

void Planner::review(const std::vector<const Search*>& kin) {
  reviewed_ = ++stirs_;
  is_closing_ |= is_time_to_close();
  if (is_closing_ && is_unreached() && search_.plan->getPool().size() > 0)
    return stand(State::STOPPED, "the time ran out before it was reached");
  if (is_overdue() && search_.champion() == nullptr && has_measuring_to_do(true))
    return stand(State::STOPPED, "the time ran out before it had a champion; raise --time");
  for (const Search* other : kin) {
    if (other == &search_ || !search_.settings().getMigration() || spent_budget()) continue;
    if (!other->settings().getMigration()) continue;
    kinship_.take_conclusions(*other);
    if (has_room()) kinship_.take_winner(*other);
  }
  conclude_attempts();
  const auto ending = reason_to_end();
  has_measuring_ = has_measuring_to_do(ending.has_value()) || (ending && referee_.closing());
  if (ending && (!has_measuring_ || is_overdue())) return stand(State::FINISHED, *ending);
  const std::string lack = lack_of_device();
  if (ending || !lack.empty()) return stand(State::RUNNING, lack);
  review_models();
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

std::optional<Record<Job>> Planner::next_evaluation(Opening opening) {
  const std::optional<Referee::Bout> bout = next_bout(opening);
  return bout ? std::optional{referee_.write_job(*bout)} : std::nullopt;
}

std::optional<Referee::Bout> Planner::next_bout(Opening opening) {
  const auto if_free = [&](std::optional<Referee::Bout> bout) {
    return bout && is_free(bout->id, opening) ? std::move(bout) : std::nullopt;
  };
  if (auto first = referee_.opening()) return if_free(std::move(first));
  if (auto exam = if_free(referee_.exam())) return exam;

  const bool ending = reason_to_end().has_value();
  // It is brief, and model calls wait for it.
  if (const Family* parent = !ending && has_room() ? breeder_.unprofiled() : nullptr) {
    if (auto profile = if_free(referee_.profile(*parent))) return profile;
  }
  const bool title_at_stake = roster_.leases_any(referee_.title_prefix());
  // An ending search sees its last screens in first, so that it duels the best of them alone.
  if (!title_at_stake && (!ending || search_.unscreened.empty())) {
    if (auto title = if_free(referee_.title_bout(ending))) return title;
  }
  if (auto screen = free_screen(opening)) return screen;
  if (is_splice_due(ending)) return referee_.screen(splicer_.add_splice());
  if (ending)
    return title_at_stake || has_measuring_to_do(true) ? std::nullopt : if_free(referee_.closing());
  const Family* family = has_room() ? sweep_.neediest() : nullptr;
  if (family == nullptr) return std::nullopt;
  return referee_.screen(sweep_.add_trial(*family));
}

std::optional<Referee::Bout> Planner::free_screen(Opening opening) {
  bool all_leased = true;
  const std::set<VariantId>& due = search_.unscreened;
  for (auto id = due.upper_bound(leased_through_); id != due.end(); ++id) {
    Referee::Bout screen = referee_.screen(*id);
    all_leased = all_leased && roster_.is_leased(screen.id);
    if (all_leased) {
      leased_through_ = *id;
    } else if (is_free(screen.id, opening)) {
      return screen;
    }
  }
  return std::nullopt;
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
  const double needed = share_.usd > 0 ? reservation_for(journal_, *job) : 0;
  if (share_.usd > 0 && !(search_.committed_usd() + needed <= share_.usd)) {
    uncovered_usd_ = std::isnan(needed) ? INFINITY : std::max(needed, 1e-12);
    stir();
    return std::nullopt;
  }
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
