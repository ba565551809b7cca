#include "mutators/prompt/tools.h"

#include <algorithm>
#include <array>

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Parameters = std::vector<std::pair<const char*, const char*>>;

constexpr std::pair kIdeaParameter{"idea",
                                   "One sentence on what you changed and why it is faster."};

constexpr std::array<InstrumentTool, 4> kInstrumentTools{{
    {Instrument::BUILD, "build_kernel",
     "Only compiles a kernel. Gives the errors and warnings, and each function's registers, spills "
     "and shared memory."},
    {Instrument::DISASSEMBLE, "disassemble_kernel",
     "Compiles a kernel and gives its machine code, in numbered parts if that is long."},
    {Instrument::PROFILE, "profile_kernel",
     "Verifies and times a kernel, and gives its launches, its bottleneck and the lines that "
     "stall. The search keeps the kernel."},
    {Instrument::SWEEP, "sweep_knobs",
     "Verifies a kernel, tunes its knobs, and gives each workload's time and the fastest settings. "
     "The search keeps the kernel."},
}};

constexpr std::size_t kMostResultBytes = 6000;

Record<Tool> declared(std::string_view name, std::string_view description,
                      const Parameters& parameters) {
  return Record<Tool>::build([&](Tool::Builder tool) {
    tool.setName(std::string{name});
    tool.setDescription(std::string{description});
    auto list = tool.initParameters(parameters.size());
    for (unsigned i = 0; const auto& [parameter, meaning] : parameters) {
      list[i].setName(parameter);
      list[i++].setValue(meaning);
    }
  });
}

/// Each ends with a line, unless one line is too long, and none splits a UTF-8 character.
std::vector<std::string_view> parts_of(std::string_view text) {
  std::vector<std::string_view> parts;
  while (text.size() > kMostPartBytes) {
    std::size_t size = text.rfind('\n', kMostPartBytes - 1) + 1;
    if (size == 0) {
      size = kMostPartBytes;
      while (size > 1 && (text[size] & 0xC0) == 0x80) --size;
    }
    parts.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  parts.push_back(text);
  return parts;
}

}  // namespace

std::span<const InstrumentTool> instrument_tools() { return kInstrumentTools; }

const InstrumentTool* instrument_tool(std::string_view name) {
  const auto* found = std::ranges::find(kInstrumentTools, name, &InstrumentTool::name);
  return found == kInstrumentTools.end() ? nullptr : found;
}

bool is_tried(Instrument instrument) {
  return instrument != Instrument::BUILD && instrument != Instrument::DISASSEMBLE;
}

std::vector<Record<Tool>> model_tools() {
  std::vector tools{declared(
      kCheckTool,
      "Compiles a kernel, and verifies it against the reference on every workload. If it fails, "
      "you are told why. The first that passes is your answer.",
      {kIdeaParameter,
       {"skill", "The name of the skill that you followed, or none."},
       {"code",
        "The whole file, or SEARCH/REPLACE edits to the kernel that this tool last failed or, "
        "before that, to the first kernel shown. No code fence."}})};
  for (const InstrumentTool& each : kInstrumentTools) {
    Parameters parameters{
        {"code", "As for check_kernel, or empty for the kernel that edits would apply to."}};
    if (is_tried(each.instrument)) parameters.emplace_back(kIdeaParameter);
    if (each.instrument != Instrument::BUILD)
      parameters.emplace_back("part", "Which part of a long result to give, from 1.");
    tools.push_back(declared(each.name, each.description, parameters));
  }
  return tools;
}

std::string argument_of(ToolCall::Reader call, std::string_view name) {
  for (const Pair::Reader argument : call.getArguments()) {
    if (view(argument.getName()) == name) return str(argument.getValue());
  }
  return "";
}

std::string part_of(std::string_view result, std::size_t part, std::string_view tool) {
  const std::vector<std::string_view> parts = parts_of(result);
  if (part > parts.size())
    throw InputError{"this has {}; ask for no later one", counted(parts.size(), "part")};
  if (parts.size() == 1) return std::string{result};
  const std::string next =
      part == parts.size() ? "" : fmt::format(" Call {} with part {} to read on.", tool, part + 1);
  return fmt::format("[Part {} of {}.{}]\n{}", part, parts.size(), next, parts[part - 1]);
}

std::string written_reply(std::string_view idea, std::string_view skill, std::string_view code) {
  return fmt::format("IDEA: {}\nSKILL: {}\n{}", one_line(idea, 1000), one_line(skill, 100),
                     trim(code).starts_with("```") ? std::string{code} : fenced(code));
}

std::string reply_from(ToolCall::Reader call) {
  if (view(call.getName()) != kCheckTool) return "";
  return written_reply(argument_of(call, "idea"), argument_of(call, "skill"),
                       argument_of(call, "code"));
}

Record<Prompt> continued(Transcript::Reader transcript, std::string_view failure) {
  const auto calls = transcript.getCompletion().getCalls();
  const auto earlier = transcript.getPrompt().getTurns();
  const std::string result =
      transcript.hasToolResult()
          ? str(transcript.getToolResult())
          : fmt::format(
                "{}\n\nFind the cause, make the smallest fix that keeps your idea, and "
                "call {} again.",
                clip(failure, kMostResultBytes), kCheckTool);
  return Record<Prompt>{transcript.getPrompt()}.with([&](Prompt::Builder prompt) {
    auto turns = prompt.initTurns(earlier.size() + 1);
    for (unsigned i = 0; i < earlier.size(); ++i) turns.setWithCaveats(i, earlier[i]);
    Prompt::Turn::Builder latest = turns[earlier.size()];
    latest.setVerbatim(transcript.getCompletion().getVerbatim());
    auto results = latest.initResults(calls.size());
    for (unsigned i = 0; i < calls.size(); ++i) {
      results[i].setName(calls[i].getId());
      results[i].setValue(i + 1 < calls.size() ? "Not run: only the last call of a turn counts."
                                               : result);
    }
  });
}

}  // namespace cultivar
