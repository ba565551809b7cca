#pragma once

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// The child that a reply makes, or why it makes none. Any reply at all gets an outcome.
/// Only the broker, which knows the whole population, can call a child a duplicate.
///
/// A reply is a line `IDEA: ...`, then SEARCH/REPLACE blocks for the first parent or a whole file
/// in a code fence. Given both, the later counts. A child always has an idea; any other outcome has
/// one only if the reply or the job stated it.
Record<Proposal> read_reply(ProposeJob::Reader job, Completion::Reader reply);

}  // namespace cultivar
