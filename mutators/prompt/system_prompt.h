#pragma once

#include <string>

#include "protocol/propose.capnp.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// The system part of a prompt: the task, the device, the judge's rules and the reply format.
/// It is the same for every job of a search that is in one language.
std::string system_prompt(Task::Reader task, ProposeJob::Reader job, Language language);

}  // namespace cultivar
