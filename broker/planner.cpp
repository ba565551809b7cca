#include "broker/planner.h"

#include <algorithm>

#include "broker/admission.h"
#include "broker/questions.h"
#include "population/conclusion.h"
#include "population/steering.h"
#include "protocol/fields.h"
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
  switch (control.getAction()) {
    case Control::Action::STOP:
      return stop("`cultivar resume` goes on");
    case Control::Action::RESUME:
      amend_plan(journal_, control);
      return set_going();
    case Control::Action::PAUSE:
      if (is_active()) stand(State::PAUSED, "`cultivar resume` goes on");
      return;
    case Control::Action::REMOVE:
      check_removable(search_.id, search_.standing->getState());
      return journal_.record([](Entry::Builder entry) { entry.setRemoved(); });
  }
}

void Planner::stop(const std::string& reason) {
  if (is_active() || search_.standing->getState() == State::PAUSED) stand(State::STOPPED, reason);
}

void Planner::pass_time(Seconds elapsed) {
  const State state = search_.standing->getState();
  if (state != State::RUNNING && (state != State::WAITING || !waits_for_dollars())) return;
  const Roster::Group devices = roster_.devices_for(search_);
  unserved_ = devices.measuring > 0 ? Seconds{0} : unserved_ + elapsed;
  if (devices.measuring + devices.doubted > 0 || !search_.seats.empty())
    journal_.pass_time(elapsed);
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
  const double closing = std::max(share_.closing_seconds / devices, closing_seconds_of(search_));
  return journal_.seconds() >= budget - std::min(closing, kMostShareForClosing * budget);
}

bool Planner::is_overdue() const {
  const double budget = search_.plan->getBudget().getSeconds();
  // A champion that was taken back is replaced, however late that is, if a device can do that.
  return budget > 0 && journal_.seconds() >= budget + kGrace.count() &&
         (search_.era == 0 || search_.champion() != nullptr ||
          roster_.devices_for(search_).measuring == 0);
}

bool Planner::has_measuring_to_do(bool ending) {
  return !search_.unscreened.empty() || referee_.opening() || referee_.title_bout(ending) ||
         referee_.exam() || is_splice_due(ending) ||
         (!ending && has_room() &&
          (sweep_.neediest() != nullptr || breeder_.unprofiled() != nullptr));
}

std::optional<std::string> Planner::reason_to_end() {
  if (auto spent = spent_budget()) return spent;
  const bool has_model = search_.plan->getModels().size() > 0;
  if (has_measuring_to_do(false) || has_asking_to_do() || awaits_replies()) return std::nullopt;
  if (auto reason = brake()) return reason;
  if (has_model && has_room() && waits_for_dollars()) return std::nullopt;
  if (uncovered_usd_ > 0) {
    return fmt::format(
        "the dollar budget cannot cover another model call, which may cost {}; raise --usd or "
        "--usd-per-task, or "
        "lower {}",
        format_dollars(uncovered_usd_),
        std::ranges::any_of(
            models_left(),
            [&](const std::string& model) { return bills_past_cap(journal_.population(), model); })
            ? "model.context_tokens"
            : "model.max_tokens");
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
  abandon_unanswerable();
  conclude_attempts();
  const auto ending = reason_to_end();
  has_measuring_ = has_measuring_to_do(ending.has_value()) || (ending && referee_.closing());
  if (ending && (!has_measuring_ || is_overdue())) return stand(State::FINISHED, *ending);
  const std::string lack = lack_of_device();
  if (ending || !lack.empty()) return stand(State::RUNNING, lack);
  review_models();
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

}  // namespace cultivar
