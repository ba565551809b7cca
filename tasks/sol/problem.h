#pragma once

#include "tasks/loaded_task.h"

namespace cultivar {

/// Reads each definition.json, with the workload.jsonl beside it.
void read_sol_problems(const std::vector<fs::path>& files, const Reading& reading,
                       const TakeTask& take);

}  // namespace cultivar
