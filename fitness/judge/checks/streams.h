#pragma once

#include "fitness/judge/task_context.h"

namespace cultivar {

/// Uses a kernel as a program with streams of its own would: on a stream that is not the default,
/// and, if it is native, captured once in a CUDA graph and replayed on new inputs. It finds nothing
/// for a kernel that is given no stream.
Findings audit_streams(TaskContext& context, Built::Reader kernel,
                       const std::vector<const WorkloadState*>& workloads);

}  // namespace cultivar
