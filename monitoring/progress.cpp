#include "monitoring/progress.h"

#include <algorithm>
#include <cmath>

#include "protocol/budget_text.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/log.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr Seconds kPipeInterval{15};

std::string champion_text(Summary::Champion::Reader champion) {
  std::string text = format_latency(champion.getLatencyUs());
  if (champion.hasSpeedup()) text += fmt::format(" ({:.2f}x)", champion.getSpeedup().getRatio());
  return text;
}

std::string with_rest(const std::string& used, const std::string& left) {
  return left.empty() ? used : fmt::format("{}, {} left", used, left);
}

/// The searches as one: their dollars are a pool, and the last to run out of time ends the wait.
Record<Summary> together(const std::vector<Record<Summary>>& searches) {
  return Record<Summary>::build([&](Summary::Builder all) {
    Budget::Builder budget = all.initBudget();
    double most_left = 0;
    bool is_timed = true;
    bool is_capped = true;
    all.setUsd(0);
    for (const Record<Summary>& search : searches) {
      const Budget::Reader own = search->getBudget();
      all.setEvaluated(all.getEvaluated() + search->getEvaluated());
      all.setSeconds(std::max(all.getSeconds(), search->getSeconds()));
      all.setUsd(all.getUsd() + search->getUsd());
      budget.setUsd(budget.getUsd() + own.getUsd());
      is_capped = is_capped && own.getUsd() > 0;
      if (search->getState() != State::RUNNING) continue;
      most_left = std::max(most_left, own.getSeconds() - search->getSeconds());
      is_timed = is_timed && own.getSeconds() > 0;
    }
    if (is_timed && most_left > 0) budget.setSeconds(all.getSeconds() + most_left);
    if (!is_capped) budget.setUsd(0);
  });
}

/// `middle` between the time and the money.
std::string line_of(const std::string& subject, Summary::Reader search,
                    const std::vector<std::string>& middle) {
  const std::uint64_t most = search.getPooled() ? 0 : search.getBudget().getCandidates();
  std::vector<std::string> parts{
      subject, with_rest(format_duration(Seconds{search.getSeconds()}), time_left(search)),
      fmt::format("{}{} judged", search.getEvaluated(),
                  most > 0 ? fmt::format(" of {}", most) : "")};
  parts.insert(parts.end(), middle.begin(), middle.end());
  if (search.getUsd() > 0 || search.getBudget().getUsd() > 0)
    parts.push_back(with_rest(format_dollars(search.getUsd()), money_left(search)));
  if (search.getState() != State::RUNNING) parts.push_back(name_of(search.getState()));
  // A running search has a reason only when something holds it up.
  if (search.getState() == State::RUNNING && search.getReason().size() > 0)
    parts.push_back(str(search.getReason()));
  return join(parts, " | ");
}

}  // namespace

std::string status_line(Summary::Reader search) {
  std::vector<std::string> parts;
  if (search.hasChampion()) {
    parts.push_back("best " + champion_text(search.getChampion()));
  } else if (std::isnan(search.getReferenceLatencyUs()) && search.getState() == State::RUNNING &&
             search.getReason().size() == 0) {
    parts.emplace_back("timing the reference");
  }
  if (search.getModels().size() > 0) {
    parts.push_back(
        fmt::format("{} replies, {} awaited", search.getModelCalls(), search.getAwaitedReplies()));
  }
  return line_of(str(search.getTask()), search, parts);
}

std::string status_line(const std::vector<Record<Summary>>& searches) {
  if (searches.size() == 1) return status_line(*searches[0]);
  const auto running = std::ranges::count(searches, State::RUNNING,
                                          [](const auto& each) { return each->getState(); });
  const auto crowned =
      std::ranges::count_if(searches, [](const auto& each) { return each->hasChampion(); });
  return line_of(fmt::format("{} of {} searches running", running, searches.size()),
                 *together(searches), {fmt::format("{} with a champion", crowned)});
}

Progress::~Progress() {
  if (can_redraw()) redraw_status("");
}

void Progress::update(const std::vector<Record<Summary>>& searches) {
  for (const Record<Summary>& search : searches) {
    const Summary::Champion::Reader champion = search->getChampion();
    if (std::exchange(champions_[search->getSearch()], champion.getId()) != champion.getId() &&
        search->hasChampion()) {
      note("{}: the champion is #{}, from {}, at {}", search->getTask(), champion.getId(),
           name_of(champion.getOperator()), champion_text(champion));
    }
  }
  std::string line = status_line(searches);
  if (can_redraw()) {
    redraw_status(line);
  } else if (now() - printed_at_ >= kPipeInterval && line != printed_) {
    log_line(line);
    printed_ = std::move(line);
    printed_at_ = now();
  }
}

}  // namespace cultivar
