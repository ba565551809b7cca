#pragma once

#include <string>
#include <vector>

#include "protocol/report.capnp.h"
#include "results/table.h"

namespace cultivar {

/// "rows=96 cols=8", or `otherwise` where no axis varies.
std::string shape_text(capnp::List<AxisValue>::Reader axes, std::string_view otherwise = "");

/// Labelled lines: the verdict, each loss, TF32's time and how the drawn shapes went.
std::vector<Row> assessment_rows(Assessment::Reader assessment);

/// Each workload beside its strongest baseline.
std::string baselines_table(Assessment::Reader assessment);
/// Empty if no shape was drawn.
std::string drawn_shapes_table(Assessment::Reader assessment);

}  // namespace cultivar
