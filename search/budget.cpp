#include "search/budget.h"

#include <algorithm>
#include <tuple>

namespace cultivar {
namespace {

/// Work that is still under way so long after the deadline is dropped.
constexpr Seconds kGrace{10};
constexpr double kMostShareForClosing = 0.5;
constexpr double kClosingJobs = 2;

}  // namespace

double closing_seconds_of(const Search& search) {
  return search.is_active() ? kClosingJobs * search.longest_job_seconds : 0;
}

void SearchBudget::set_share(const Share& share) {
  const auto effect = [this] {
    return std::tuple{share_.candidates, uncovered_usd(), waits_for_dollars()};
  };
  const auto before = effect();
  share_ = share;
  if (effect() != before) ++version_;
}

bool SearchBudget::is_time_to_close() const {
  const double budget = search_.plan->getBudget().getSeconds();
  if (budget == 0) return false;
  const double devices = std::max(fleet_.devices_for(search_).measuring, 1U);
  const double closing = std::max(share_.closing_seconds / devices, closing_seconds_of(search_));
  return journal_.seconds() >= budget - std::min(closing, kMostShareForClosing * budget);
}

void SearchBudget::check_deadline() {
  if (is_closing_ || !is_time_to_close()) return;
  is_closing_ = true;
  ++version_;
}

std::optional<std::string> SearchBudget::spent() const {
  if (is_closing_ || is_time_to_close()) return "the time budget is spent";
  if (share_.candidates > 0 && search_.candidates() >= share_.candidates)
    return "the candidate budget is spent";
  return std::nullopt;
}

bool SearchBudget::is_overdue() const {
  const double budget = search_.plan->getBudget().getSeconds();
  // A champion that was taken back is replaced, however late that is, if a device can do that.
  return budget > 0 && journal_.seconds() >= budget + kGrace.count() &&
         (search_.era == 0 || search_.champion() != nullptr ||
          fleet_.devices_for(search_).measuring == 0);
}

bool SearchBudget::has_places(std::size_t count) const {
  // Each awaited reply has a place kept for it.
  const std::size_t awaited = search_.has_models() ? search_.kept_places() : 0;
  return share_.candidates == 0 || search_.candidates() + awaited + count <= share_.candidates;
}

bool SearchBudget::covers(double reservation) {
  const bool is_covered = share_.usd == 0 || search_.committed_usd() + reservation <= share_.usd;
  refused_usd_ = is_covered ? 0 : std::isnan(reservation) ? INFINITY : std::max(reservation, 1e-12);
  if (!is_covered) ++version_;
  return is_covered;
}

double SearchBudget::uncovered_usd() const {
  return refused_usd_ > 0 && search_.committed_usd() + refused_usd_ > share_.usd ? refused_usd_ : 0;
}

bool SearchBudget::waits_for_dollars() const {
  if (uncovered_usd() > 0) return share_.may_get_usd;
  return std::isfinite(share_.usd_due) && search_.committed_usd() >= share_.usd_due;
}

}  // namespace cultivar
