#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/session.capnp.h"

/// The tools by which a model has its kernel verified, and uses the instruments.
namespace cultivar {

constexpr std::string_view kCheckTool = "check_kernel";

struct InstrumentTool {
  Instrument instrument;
  std::string_view name;
  std::string_view description;
};

/// The same for a model's API and for MCP.
std::span<const InstrumentTool> instrument_tools();
/// Null if none has that name.
const InstrumentTool* instrument_tool(std::string_view name);
/// Whether it needs the device, and so makes the kernel a variant.
bool is_tried(Instrument instrument);

/// The one that checks, and then the instruments.
std::vector<Record<Tool>> model_tools();

/// Empty if the call has no such argument.
std::string argument_of(ToolCall::Reader call, std::string_view name);

/// Clients cut a tool's result, some at about 10,000 tokens.
constexpr std::size_t kMostPartBytes = 24'000;
/// A longer result comes in numbered parts, and each says how to ask `tool` for the next.
/// Throws InputError past the last.
std::string part_of(std::string_view result, std::size_t part, std::string_view tool);

/// A reply in the usual form. `code` is a whole file or edits, in a fence or not.
std::string written_reply(std::string_view idea, std::string_view skill, std::string_view code);

/// The reply that says in text what a call to the checking tool says in its arguments.
std::string reply_from(ToolCall::Reader call);

/// The conversation so far. The result of its last call is an instrument's, or else `failure`.
Record<Prompt> continued(Transcript::Reader transcript, std::string_view failure);

}  // namespace cultivar
