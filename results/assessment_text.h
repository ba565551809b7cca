#pragma once

#include <string>
#include <vector>

#include "protocol/fields.h"
#include "protocol/report.capnp.h"
#include "results/table.h"
#include "support/text.h"

namespace cultivar {

/// "rows=96 cols=8", of axes or of knobs.
template <typename List>
std::string assignments(const List& list, std::string_view separator = " ") {
  std::vector<std::string> pieces;
  for (const auto each : list)
    pieces.push_back(fmt::format("{}={}", each.getName(), each.getValue()));
  return join(pieces, separator);
}

/// Its axes, or its id where none varies.
template <typename WorkloadRow>
std::string label_of(WorkloadRow workload, std::string_view separator = " ") {
  return workload.getAxes().size() == 0 ? str(workload.getId())
                                        : assignments(workload.getAxes(), separator);
}

/// Labelled lines: the verdict, each loss, TF32's time and how the drawn shapes went.
std::vector<Row> assessment_rows(Assessment::Reader assessment);

/// Each workload beside its strongest baseline.
std::string baselines_table(Assessment::Reader assessment);
/// Empty if no shape was drawn.
std::string drawn_shapes_table(Assessment::Reader assessment);

}  // namespace cultivar
