#include "monitoring/progress.h"

#include <cmath>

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

std::string line_for(Summary::Reader search) {
  const Budget::Reader budget = search.getBudget();
  std::string time = format_duration(Seconds{search.getSeconds()});
  if (budget.getSeconds() > 0) time += "/" + format_duration(Seconds{budget.getSeconds()});
  std::vector<std::string> parts{str(search.getTask()), time,
                                 fmt::format("{} judged", search.getEvaluated())};
  if (search.hasChampion()) {
    parts.push_back("best " + champion_text(search.getChampion()));
  } else if (std::isnan(search.getReferenceLatencyUs())) {
    parts.emplace_back("timing the reference");
  }
  if (search.getModels().size() > 0) {
    parts.push_back(
        fmt::format("{} replies, {} awaited", search.getModelCalls(), search.getAwaitedReplies()));
  }
  if (search.getUsd() > 0) parts.push_back(fmt::format("${:.2f}", search.getUsd()));
  if (search.getState() != State::RUNNING) parts.push_back(name_of(search.getState()));
  return join(parts, " | ");
}

}  // namespace

std::string status_line(const std::vector<Record<Summary>>& searches) {
  if (searches.size() == 1) return line_for(*searches[0]);
  std::uint64_t running = 0;
  std::uint64_t judged = 0;
  std::uint64_t crowned = 0;
  for (const Record<Summary>& search : searches) {
    running += search->getState() == State::RUNNING ? 1 : 0;
    crowned += search->hasChampion() ? 1 : 0;
    judged += search->getEvaluated();
  }
  return fmt::format("{} of {} searches running | {} judged | {} with a champion", running,
                     searches.size(), judged, crowned);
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
