#pragma once

#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// A tiny task of one workload, and a kernel that is known to pass it in a steady time. Part of
/// that time is spent waiting for memory and part on arithmetic, so either slows it.
struct CanaryKit {
  Record<Task> task;
  Record<Kernel> kernel;
};

CanaryKit canary_for(Target target, NkiDialect dialect = NkiDialect::CURRENT);

}  // namespace cultivar
