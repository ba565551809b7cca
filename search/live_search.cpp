#include "search/live_search.h"

#include "population/invalidation.h"
#include "population/steering.h"
#include "search/admission.h"

namespace cultivar {

LiveSearch::LiveSearch(Ledger& ledger, SearchId id, const FleetView& fleet, FitBudget& fit_budget)
    : journal_{ledger, id}, fleet_{fleet}, fit_budget_{fit_budget} {
  renew_scheduler();
}

void LiveSearch::renew_scheduler() {
  scheduler_ = std::make_unique<Scheduler>(journal_, fleet_, placement_, fit_budget_);
}

void LiveSearch::set_going() {
  renew_scheduler();
  journal_.set_state(State::RUNNING, "");
}

void LiveSearch::adopt(Submission::Reader submission) {
  adopt_submission(journal_, submission);
  if (search().totals.quarantined > 0)
    journal_.record([](Entry::Builder entry) { entry.initQuarantined(); });
  set_going();
}

void LiveSearch::steer(Steering::Reader steering) {
  if (steering.isAdd()) return add_start(journal_, steering.getAdd());
  check_steer(search(), steering.getSteer());
  journal_.record([&](Entry::Builder entry) { entry.setSteered(steering.getSteer()); });
}

void LiveSearch::control(Control::Reader control) {
  switch (control.getAction()) {
    case Control::Action::STOP:
      return stop("`cultivar resume` goes on");
    case Control::Action::RESUME:
      amend_plan(journal_, control);
      return set_going();
    case Control::Action::PAUSE:
      if (search().is_active()) journal_.set_state(State::PAUSED, "`cultivar resume` goes on");
      return;
    case Control::Action::REMOVE:
      check_removable(search().id, search().standing->getState());
      journal_.record([](Entry::Builder entry) { entry.setRemoved(); });
      return renew_scheduler();
  }
}

void LiveSearch::stop(const std::string& reason) {
  if (search().is_active() || search().standing->getState() == State::PAUSED)
    journal_.set_state(State::STOPPED, reason);
}

std::optional<std::string> LiveSearch::withdraw(Withdrawal::Reader withdrawal) {
  if (!is_affected(search(), withdrawal)) return std::nullopt;
  journal_.record([&](Entry::Builder entry) { entry.setWithdrawn(withdrawal); });
  if (search().standing->getState() == State::FINISHED) set_going();
  return fmt::format("{}: what {} measured is withdrawn, and will be measured again",
                     search().task->getName(), withdrawal.getWorker());
}

void LiveSearch::pass_time(Seconds elapsed) {
  const State state = search().standing->getState();
  if (state == State::RUNNING ||
      (state == State::WAITING && scheduler_->budget().waits_for_dollars()))
    placement_.pass_time(elapsed);
}

}  // namespace cultivar
