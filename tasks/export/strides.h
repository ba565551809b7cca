#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tasks/export/artefact.h"

namespace cultivar {

/// Whether the task's generator lays this input out other than row-major, at some workload.
bool has_generated_strides(const Winner& winner, unsigned input);

/// An input's strides as they were tested at a workload. Empty if the survey had no room for them.
std::optional<std::vector<std::int64_t>> tested_strides(const Winner& winner,
                                                        Workload::Reader workload, unsigned input);

}  // namespace cultivar
