#include "mutators/prompt/result_text.h"

#include <algorithm>
#include <cmath>

#include "mutators/prompt/prompt.h"
#include "mutators/prompt/task_text.h"
#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using Cells = std::vector<std::vector<std::string>>;

constexpr std::size_t kMostReasonBytes = 6000;
constexpr std::size_t kMostCellBytes = 200;

std::string cell_of(std::string_view text) {
  return replace_all(one_line(text, kMostCellBytes), "|", "\\|");
}

/// `Times` is a whole report, or one of its rows.
template <typename Times>
std::vector<std::string> times_row(std::string label, Times times, bool shows_tuned) {
  const TryReport::Rivals::Reader rivals = times.getRivals();
  std::vector<std::string> row{std::move(label)};
  for (const double latency :
       {times.getLatencyUs(), shows_tuned ? times.getTunedLatencyUs() : NAN,
        rivals.getChampionLatencyUs(), rivals.getStartLatencyUs(), rivals.getReferenceLatencyUs(),
        rivals.getCompiledLatencyUs(), rivals.getBoundUs()}) {
    row.push_back(format_latency(latency));
  }
  return row;
}

std::string times_text(Task::Reader task, TryReport::Reader tried) {
  const bool shows_tuned = tried.getSettings().size() > 1;
  Cells rows{{"workload", "as written", "best setting", "champion", "starting kernel", "reference",
              "torch.compile", "speed of light"}};
  for (const unsigned index : shown_workloads(task)) {
    rows.push_back(times_row(describe(task, task.getWorkloads()[index]),
                             tried.getWorkloads()[index], shows_tuned));
  }
  rows.push_back(times_row("score", tried, shows_tuned));
  for (std::size_t column = rows[0].size(); column-- > 0;) {
    if (rows.back()[column] != "-") continue;
    for (auto& row : rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
  }
  return table(rows);
}

std::string settings_text(TryReport::Reader tried) {
  const std::string unfinished =
      tried.getTuned() ? "" : paragraph("Its knobs are still being tuned.");
  if (tried.getSettings().size() < 2) return unfinished + bullets(to_strings(tried.getTuning()));
  Cells rows{{"fastest settings", "score"}};
  for (const TryReport::Setting::Reader each : tried.getSettings())
    rows.push_back({str(each.getKnobs()), format_latency(each.getLatencyUs())});
  return unfinished + table(rows) +
         paragraph("Each value has the best score that was reached with it, against the best:") +
         bullets(to_strings(tried.getTuning()));
}

std::string profile_or_news(Task::Reader task, TryReport::Reader tried) {
  if (!tried.hasProfile()) return tried.getProfileAsked() ? paragraph("Its profile is due.") : "";
  const std::string text = profile_text(task, tried.getProfile());
  if (!text.empty()) return paragraph("Its profile, with the knobs as written:") + text;
  return tried.getProfileAsked() ? paragraph("No profile could be taken of it.") : "";
}

}  // namespace

std::string tries_text(std::size_t count) {
  return fmt::format("{} {}", count, count == 1 ? "try" : "tries");
}

std::string result_text(BuildReport::Reader build) {
  if (build.getVerdict() != Verdict::PASS)
    return printable(fmt::format("{}: {}\n", name_of(build.getVerdict()), build.getReason()));
  if (build.hasMachineCode()) return str(build.getMachineCode());
  Cells rows{{"function", "registers", "spilled bytes", "static shared bytes"}};
  for (const Launch::Reader each : build.getFunctions()) {
    rows.push_back({cell_of(view(each.getName())), std::to_string(each.getRegisters()),
                    std::to_string(each.getSpillBytes()), std::to_string(each.getSharedBytes())});
  }
  return printable(paragraph(fmt::format("It builds for {} with {}, and has not been run.",
                                         build.getArchitecture(),
                                         counted(build.getWarnings().size(), "warning"))) +
                   (rows.size() > 1 ? table(rows) : "") + bullets(to_strings(build.getWarnings())) +
                   bullets(to_strings(build.getNotes())));
}

std::string result_text(Task::Reader task, TryReport::Reader tried) {
  const std::string standing = paragraph(view(tried.getStanding()));
  if (tried.getRefused()) return printable(paragraph("refused: " + str(tried.getReason())));
  if (tried.getVerdict() == Verdict::PENDING)
    return paragraph("pending: it has not been judged.") + standing;
  if (tried.getVerdict() != Verdict::PASS) {
    return printable(paragraph(fmt::format("{}: {}", name_of(tried.getVerdict()),
                                           clip(view(tried.getReason()), kMostReasonBytes))) +
                     standing);
  }
  return printable(
      paragraph(fmt::format("pass: {} as #{}, with the knobs as written",
                            format_latency(tried.getLatencyUs()), tried.getVariant())) +
      standing + times_text(task, tried) + bullets(to_strings(tried.getNotes())) +
      settings_text(tried) + profile_or_news(task, tried));
}

std::string standings_text(SessionReport::Reader session) {
  Cells rows{{"try", "verdict", "best setting", "standing", "idea"}};
  for (const TryReport::Reader each : session.getTries()) {
    rows.push_back({fmt::format("#{}", each.getVariant()), name_of(each.getVerdict()),
                    format_latency(each.getTunedLatencyUs()), cell_of(view(each.getStanding())),
                    cell_of(view(each.getIdea()))});
  }
  std::string left =
      std::isnan(session.getChampionLatencyUs())
          ? "There is no champion yet."
          : fmt::format("The champion takes {}.", format_latency(session.getChampionLatencyUs()));
  left += fmt::format(" You have {} left", tries_text(session.getTriesLeft()));
  if (std::isfinite(session.getSecondsLeft()))
    left += ", and " + format_duration(Seconds{session.getSecondsLeft()});
  if (session.hasClosed())
    left += fmt::format(". The search takes no new kernel for now: {}", session.getClosed());
  return (rows.size() > 1 ? table(rows) : "") + paragraph(left + ".");
}

}  // namespace cultivar
