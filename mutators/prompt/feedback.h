#pragma once

#include <string>

#include "protocol/profile.capnp.h"
#include "protocol/task.capnp.h"

/// What the judge has found, as Markdown for a prompt. Each is empty if there is nothing to say.
namespace cultivar {

std::string profile_text(Task::Reader task, Profile::Reader profile);

/// The device's ceilings, the generator's strides, the task's weak spots and the reference's
/// profile.
std::string survey_text(Task::Reader task, Survey::Reader survey);

}  // namespace cultivar
