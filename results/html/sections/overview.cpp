#include "protocol/fields.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "results/suite.h"

namespace cultivar::html {
namespace {

Cell speedup_cell(bool is_known, Speedup::Reader speedup) {
  if (!is_known) return {};
  return {markup(R"(<span title="{}">{}</span>)", interval(speedup.getLow(), speedup.getHigh()),
                 times(speedup.getRatio())),
          speedup.getRatio()};
}

std::vector<Cell> row_of(const Subject& subject, bool names_class) {
  const Summary::Reader summary = *subject.summary;
  const Summary::Champion::Reader champion = summary.getChampion();
  const double latency_us = summary.hasChampion() ? champion.getLatencyUs() : NAN;
  const std::size_t caveats = count_caveats(subject);
  return {
      {markup(R"(<a href="#search-{}">{}</a>)", summary.getSearch(), summary.getTask())},
      {names_class ? view(summary.getDeviceClass()) : ""},
      {state_badge(summary.getState())},
      number_cell(latency_us, latency),
      speedup_cell(champion.hasSpeedup() && summary.getBaseline() == "start",
                   champion.getSpeedup()),
      speedup_cell(champion.hasSpeedupOverReference(), champion.getSpeedupOverReference()),
      speedup_cell(champion.hasSpeedupOverCompiled(), champion.getSpeedupOverCompiled()),
      number_cell(summary.getChampion().getShareOfBound(), percent),
      count_cell(summary.getEvaluated()),
      summary.getModelCalls() > 0 ? number_cell(summary.getUsd(), dollars) : Cell{},
      summary.hasChampion() ? Cell{caveat_badge(caveats), static_cast<double>(caveats)} : Cell{}};
}

Markup totals_of(SuiteReport::Reader suite) {
  Markup row =
      figure("Correct",
             markup("{}<small> of {}</small>", suite.getCorrect(), suite.getTasks().size()),
             suite.getDeviceClass().size() > 0 ? markup("on {}", suite.getDeviceClass())
                                               : "with no device yet") +
      figure("Over the reference", times(suite.getGeometricMeanSpeedup()),
             "geometric mean of the correct ones");
  for (const SuiteReport::Fast::Reader fast : suite.getFastP()) {
    if (fast.getP() != 1 && fast.getP() != 2) continue;
    row += figure(markup("Above {}×", fast.getP()), percent(fast.getShare()),
                  markup("of all tasks (fast<sub>{}</sub>)", fast.getP()));
  }
  return figures(row);
}

}  // namespace

Markup overview(const std::vector<Subject>& subjects) {
  std::vector<const Search*> searches;
  std::uint64_t variants = 0;
  for (const Subject& subject : subjects) {
    searches.push_back(&subject.search);
    variants += subject.summary->getEvaluated();
  }
  const std::vector<Record<SuiteReport>> suites = report_suites(searches, {});
  Markup totals;
  for (const Record<SuiteReport>& suite : suites) totals += totals_of(*suite);
  std::vector<std::vector<Cell>> rows;
  rows.reserve(subjects.size());
  for (const Subject& subject : subjects) rows.push_back(row_of(subject, suites.size() > 1));
  return markup(
      R"(<article id="overview"><header class="answer"><h1>{} searches</h1>)"
      R"(<p class="lead">{} judged. Choose a task to see what won, why, and the evidence.</p>)"
      "{}</header>{}</article>\n",
      grouped(subjects.size()), amount(variants, "variant"), totals,
      table({"Task", "Device", "State", "Latency", "Over start", "Over reference",
             "Over torch.compile", "Of bound", "Variants", "Dollars", "Evidence"},
            rows));
}

}  // namespace cultivar::html
