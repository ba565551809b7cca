#pragma once

#include <string>
#include <string_view>

#include "protocol/propose.capnp.h"

/// What a workspace tells its agent of how to work there.
namespace cultivar {

/// Where a workspace has that parent's source.
std::string parent_file(Parent::Reader parent);

/// The `system` prompt for a reply, with a session's role and instructions in place of a reply's.
std::string session_prompt(std::string_view system, ProposeJob::Reader job);

}  // namespace cultivar
