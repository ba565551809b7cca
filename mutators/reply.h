#pragma once

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// The child that a reply makes, or why it makes none. Any reply at all gets an outcome.
/// Only the broker, which knows the whole population, can call a child a duplicate.
Record<Proposal> read_reply(ProposeJob::Reader job, Completion::Reader reply);

}  // namespace cultivar
