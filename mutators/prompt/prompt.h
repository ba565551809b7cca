#pragma once

#include <string>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// What the job's child is to be written in.
Language language_of(ProposeJob::Reader job);

/// Empty if there is nothing to say.
std::string profile_text(Task::Reader task, Profile::Reader profile);

/// Everything that a model needs to do the job, with what all of a search's jobs share first, so
/// that providers can cache it.
Record<Prompt> prompt_for(Task::Reader task, ProposeJob::Reader job);

}  // namespace cultivar
