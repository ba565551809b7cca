#include "results/overview_text.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "protocol/budget_text.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/table.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kNameLength = 32;
constexpr std::size_t kMostRemarks = 3;

Ink ink_of(State state) {
  if (state == State::RUNNING) return Ink::plain;
  if (state == State::FINISHED) return Ink::green;
  return state == State::FAILED ? Ink::red : Ink::yellow;
}

Row row_of(Summary::Reader search) {
  const Summary::Champion::Reader best = search.getChampion();
  const double latency = search.hasChampion() ? best.getLatencyUs() : NAN;
  const bool goes_on = search.getState() != State::FINISHED && search.getState() != State::FAILED;
  Row row{std::to_string(search.getSearch()),
          clip(view(search.getTask()), kNameLength),
          name_of(search.getState()),
          format_latency(latency),
          best.hasSpeedup() ? fmt::format("{:.3f}x", best.getSpeedup().getRatio()) : "",
          format_share(best.getShareOfBound()),
          std::to_string(search.getEvaluated()),
          goes_on ? time_left(search) : "",
          goes_on ? money_left(search) : "",
          search.getUsd() > 0 ? format_dollars(search.getUsd()) : "",
          search.getModels().size() > 0 ? std::to_string(search.getModelCalls()) : "",
          str(search.getDeviceClass())};
  std::ranges::replace(row, std::string{}, std::string{"-"});
  return row;
}

/// Why searches are idle or have ended, each reason once. Those that have finished come last.
std::vector<std::string> remarks_on(std::vector<Record<Summary>> searches) {
  std::ranges::stable_partition(
      searches, [](const auto& search) { return search->getState() != State::FINISHED; });
  std::set<std::string_view> given{""};
  std::vector<std::string> remarks;
  for (const Record<Summary>& search : searches) {
    const std::string_view reason = view(search->getReason());
    if (remarks.size() < kMostRemarks && given.insert(reason).second)
      remarks.push_back(
          fmt::format("#{}: {}", search->getSearch(), one_line(reason, reason.size())));
  }
  return remarks;
}

}  // namespace

std::vector<std::string> overview_lines(std::vector<Record<Summary>> searches,
                                        const std::string& footer, const Terminal& terminal) {
  const std::vector<std::string> remarks = remarks_on(searches);
  // The titles, the count of those left out, the footer and the cursor each take a line.
  const std::size_t room = terminal.height() - std::min(terminal.height(), 4 + remarks.size());
  const std::size_t left_out = searches.size() - std::min(searches.size(), room);
  if (left_out > 0) {
    std::ranges::stable_partition(
        searches, [](const auto& search) { return search->getState() == State::RUNNING; });
    searches.resize(searches.size() - left_out);
  }
  std::vector<Row> rows{{"#", "task", "state", "best", "speed-up", "of bound", "judged",
                         "time left", "$ left", "spent", "replies", "device"}};
  for (const Record<Summary>& search : searches) rows.push_back(row_of(*search));

  std::vector<std::string> lines;
  if (!searches.empty()) {
    const std::string table = tabulate_sparse(std::move(rows));
    for (const std::string_view line : split(trim(table), '\n')) {
      const Ink ink = lines.empty() ? Ink::bold : ink_of(searches[lines.size() - 1]->getState());
      lines.push_back(terminal.paint_line(ink, line));
    }
  }
  if (left_out > 0) {
    lines.push_back(
        terminal.paint_line(Ink::faint, fmt::format("and {} more; choose with --task", left_out)));
  }
  for (const std::string& remark : remarks)
    lines.push_back(terminal.paint_line(Ink::plain, remark));
  lines.push_back(terminal.paint_line(Ink::faint, one_line(footer, footer.size())));
  return lines;
}

std::string fleet_text(Fleet::Reader fleet) {
  return fmt::format("{}{} | {} and {} under way", counted(fleet.getWorkers(), "worker"),
                     fleet.getBenched() > 0 ? fmt::format(", {} benched", fleet.getBenched()) : "",
                     counted(fleet.getEvaluateJobs(), "evaluation"),
                     counted(fleet.getProposeJobs(), "request"));
}

}  // namespace cultivar
