#include "results/assessment_text.h"

#include <algorithm>
#include <cmath>

#include "protocol/fields.h"
#include "support/statistics.h"
#include "support/text.h"

namespace cultivar {
namespace {

double speedup_at(ShapeReport::Reader shape) {
  return shape.getReferenceLatencyUs() / shape.getLatencyUs();
}

std::string drawn_shapes_text(capnp::List<ShapeReport>::Reader drawn) {
  const std::vector<ShapeReport::Reader> shapes = to_vector(drawn);
  Samples speedups(shapes.size());
  std::ranges::transform(shapes, speedups.begin(), speedup_at);
  const ShapeReport::Reader worst = std::ranges::min(shapes, {}, speedup_at);
  return fmt::format(
      "right at {} drawn from its ranges, where the kernel has {:.2f}x the reference's speed as a "
      "geometric mean; the worst is {:.2f}x, on {}",
      counted(shapes.size(), "shape"), std::exp(mean(logarithms(speedups))), speedup_at(worst),
      assignments(worst.getAxes()));
}

}  // namespace

std::vector<Row> assessment_rows(Assessment::Reader assessment) {
  std::vector<Row> rows{{"verdict", str(assessment.getSentence())}};
  for (const Assessment::Row::Reader each : assessment.getWorkloads()) {
    if (!each.getLoss()) continue;
    rows.push_back({"loss", fmt::format("on {} it takes {}, and {} takes {}", label_of(each),
                                        format_latency(each.getLatencyUs()), each.getBaseline(),
                                        format_latency(each.getBaselineLatencyUs()))});
  }
  if (!std::isnan(assessment.getTf32LatencyUs())) {
    rows.push_back({"TF32", fmt::format("the reference takes {} if it is allowed TF32",
                                        format_latency(assessment.getTf32LatencyUs()))});
  }
  if (assessment.getDrawnShapes().size() > 0)
    rows.push_back({"ranges", drawn_shapes_text(assessment.getDrawnShapes())});
  return rows;
}

std::string baselines_table(Assessment::Reader assessment) {
  if (assessment.getWorkloads().size() == 0) return "";
  std::vector<Row> rows{
      {"workload", "latency", "strongest baseline", "takes", "speed-up", "with TF32"}};
  for (const Assessment::Row::Reader each : assessment.getWorkloads()) {
    rows.push_back({label_of(each), format_latency(each.getLatencyUs()), str(each.getBaseline()),
                    format_latency(each.getBaselineLatencyUs()),
                    fmt::format("{:.2f}x{}", each.getBaselineLatencyUs() / each.getLatencyUs(),
                                each.getLoss() ? ", a loss" : ""),
                    format_latency(each.getTf32LatencyUs())});
  }
  return "\n" + tabulate_sparse(std::move(rows), "  ");
}

std::string drawn_shapes_table(Assessment::Reader assessment) {
  if (assessment.getDrawnShapes().size() == 0) return "";
  std::vector<Row> rows{{"drawn shape", "latency", "reference", "speed-up"}};
  for (const ShapeReport::Reader each : assessment.getDrawnShapes()) {
    rows.push_back({assignments(each.getAxes()), format_latency(each.getLatencyUs()),
                    format_latency(each.getReferenceLatencyUs()),
                    fmt::format("{:.2f}x", speedup_at(each))});
  }
  return "\n" + tabulate(std::move(rows), "  ");
}

}  // namespace cultivar
