#pragma once

#include <string_view>

#include "models/providers/answer.h"

namespace cultivar {

/// What an agent's command line printed: plain text, or the JSON of Claude Code, Codex, Gemini CLI
/// or opencode, as one object, an array of events or one event a line.
ModelAnswer read_agent_output(std::string_view output);

}  // namespace cultivar
