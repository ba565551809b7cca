#pragma once

#include <string>
#include <string_view>

#include "models/providers/answer.h"

namespace cultivar {

struct AgentReport {
  Record<Completion> completion;  ///< Its last words, and what it has cost.
  std::string error;              ///< One line, if it says that it failed.
};

/// What an agent's command line has printed so far: plain text, or the JSON of Claude Code, Codex,
/// Gemini CLI or opencode, as one object, an array of events or one event a line, among any others.
AgentReport read_agent_report(std::string_view output);

/// The same, as a reply or a failure.
ModelAnswer read_agent_output(std::string_view output);

}  // namespace cultivar
