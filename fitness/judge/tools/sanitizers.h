#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fitness/judge/task_context.h"

/// Running a kernel under a sanitizer. One that is missing or cannot run fails nothing.
namespace cultivar {

/// Has the runners get ready that the next two functions will need, so many times for the first.
void start_sanitizers_ahead(TaskContext& context, Language language, std::size_t memory_checks);

/// compute-sanitizer on a GPU, and on a CPU AddressSanitizer, for which `instrumented` was built.
Findings check_memory(TaskContext& context, Built::Reader kernel,
                      const std::optional<Record<Built>>& instrumented,
                      const std::vector<const WorkloadState*>& workloads);

/// That check on a few workloads, or `everywhere`, and on a GPU a look for races.
Findings sanitize(TaskContext& context, Built::Reader kernel,
                  const std::optional<Record<Built>>& instrumented, bool everywhere);

}  // namespace cultivar
