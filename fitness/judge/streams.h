#pragma once

#include "fitness/judge/bench.h"

namespace cultivar {

/// Uses a kernel as a program with streams of its own would: on a stream that is not the default,
/// and, if it is native, captured once in a CUDA graph and replayed on new inputs. It finds nothing
/// for a kernel that is given no stream.
Findings audit_streams(Bench& bench, Built::Reader kernel,
                       const std::vector<const Station*>& stations);

}  // namespace cultivar
