#pragma once

#include <string>
#include <string_view>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"

/// The tool by which a model has its kernel compiled and verified, and hears what was wrong.
namespace cultivar {

constexpr std::string_view kCheckTool = "check_kernel";

Record<Tool> check_tool();

/// A reply in the usual form. `code` is a whole file or edits, in a fence or not.
std::string written_reply(std::string_view idea, std::string_view skill, std::string_view code);

/// The reply that says in text what a call to that tool says in its arguments.
std::string reply_from(ToolCall::Reader call);

/// The conversation so far, with `failure` as the result of its last call.
Record<Prompt> continued(Transcript::Reader transcript, std::string_view failure);

}  // namespace cultivar
