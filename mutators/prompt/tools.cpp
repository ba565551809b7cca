#include "mutators/prompt/tools.h"

#include <array>
#include <map>

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 3> kParameters{{
    {"idea", "One sentence on what you changed and why it is faster."},
    {"skill", "The name of the skill that you followed, or none."},
    {"code", "The whole file, or SEARCH/REPLACE edits to the latest kernel. No code fence."},
}};

constexpr std::size_t kMostResultBytes = 6000;

}  // namespace

Record<Tool> check_tool() {
  return Record<Tool>::build([](Tool::Builder tool) {
    tool.setName(std::string{kCheckTool});
    tool.setDescription(
        "Compiles a kernel, and verifies it against the reference on every workload. If it fails, "
        "you are told why. The first that passes is your answer.");
    auto parameters = tool.initParameters(kParameters.size());
    for (unsigned i = 0; const auto& [name, description] : kParameters) {
      parameters[i].setName(name);
      parameters[i++].setValue(description);
    }
  });
}

std::string written_reply(std::string_view idea, std::string_view skill, std::string_view code) {
  return fmt::format("IDEA: {}\nSKILL: {}\n{}", one_line(idea, 1000), one_line(skill, 100),
                     trim(code).starts_with("```") ? std::string{code} : fenced(code));
}

std::string reply_from(ToolCall::Reader call) {
  if (view(call.getName()) != kCheckTool) return "";
  std::map<std::string_view, std::string_view> given;
  for (const Pair::Reader argument : call.getArguments())
    given[view(argument.getName())] = view(argument.getValue());
  return written_reply(given["idea"], given["skill"], given["code"]);
}

Record<Prompt> continued(Transcript::Reader transcript, std::string_view failure) {
  const auto calls = transcript.getCompletion().getCalls();
  const auto earlier = transcript.getPrompt().getTurns();
  return Record<Prompt>{transcript.getPrompt()}.with([&](Prompt::Builder prompt) {
    auto turns = prompt.initTurns(earlier.size() + 1);
    for (unsigned i = 0; i < earlier.size(); ++i) turns.setWithCaveats(i, earlier[i]);
    Prompt::Turn::Builder latest = turns[earlier.size()];
    latest.setVerbatim(transcript.getCompletion().getVerbatim());
    auto results = latest.initResults(calls.size());
    for (unsigned i = 0; i < calls.size(); ++i) {
      results[i].setName(calls[i].getId());
      results[i].setValue(
          i + 1 < calls.size()
              ? "Not run: only the last call of a turn counts."
              : fmt::format("{}\n\nFind the cause, make the smallest fix that keeps "
                            "your idea, and call {} again.",
                            clip(failure, kMostResultBytes), kCheckTool));
    }
  });
}

}  // namespace cultivar
