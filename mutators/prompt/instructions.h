#pragma once

#include <string>

#include "protocol/propose.capnp.h"

namespace cultivar {

/// The last section of a prompt: what the job's operator asks for, and the form of the reply.
std::string instructions_for(Task::Reader task, ProposeJob::Reader job);

}  // namespace cultivar
