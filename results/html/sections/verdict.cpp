#include "results/assessment_text.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"

namespace cultivar::html {

Markup verdict(const Subject& subject) {
  const Assessment::Reader assessment = subject.summary->getChampion().getAssessment();
  std::vector<std::vector<Cell>> rows;
  for (const Assessment::Row::Reader each : assessment.getWorkloads()) {
    rows.push_back({{label_of(each)},
                    number_cell(each.getLatencyUs(), latency),
                    {each.getBaseline()},
                    number_cell(each.getBaselineLatencyUs(), latency),
                    number_cell(each.getBaselineLatencyUs() / each.getLatencyUs(), times),
                    number_cell(each.getTf32LatencyUs(), latency),
                    {each.getLoss() ? markup(R"(<b class="badge caveat">Loss</b>)") : Markup{}}});
  }
  return section("Is it worth shipping?", assessment.getSentence(),
                 table({"Workload", "Champion", "Strongest baseline", "Its time", "Speed-up",
                        "With TF32", "Outcome"},
                       rows));
}

Markup drawn_shapes(const Subject& subject) {
  std::vector<std::vector<Cell>> rows;
  for (const auto each : subject.summary->getChampion().getAssessment().getDrawnShapes()) {
    rows.push_back({{assignments(each.getAxes())},
                    number_cell(each.getLatencyUs(), latency),
                    number_cell(each.getReferenceLatencyUs(), latency),
                    number_cell(each.getReferenceLatencyUs() / each.getLatencyUs(), times)});
  }
  return section("Drawn shapes",
                 "The audit drew these from the task’s ranges, and the champion was right at each. "
                 "A time is the quickest of a few calls.",
                 table({"Shape", "Champion", "Reference", "Speed-up"}, rows));
}

}  // namespace cultivar::html
