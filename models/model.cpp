#include "models/model.h"

#include <array>
#include <vector>

#include "models/backends.h"
#include "models/shell_command.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Both functions take what follows the colon in PROVIDER:ARGUMENT.
struct Provider {
  std::string_view prefix;
  std::string (*name)(std::string_view argument);
  std::unique_ptr<Model> (*open)(std::string_view argument, const Host& host);
};

template <const Dialect& kDialect>
Provider remote() {
  return {kDialect.provider,
          [](std::string_view argument) {
            return fmt::format("{}:{}", kDialect.provider, model_in(kDialect, argument));
          },
          [](std::string_view argument, const Host& /*host*/) {
            return open_remote(model_endpoint(kDialect, argument));
          }};
}

std::string local_name(std::string_view weights) {
  if (weights.empty()) throw InputError{"a local model needs its weights; write local:FILE.gguf"};
  return "local:" + replace_all(fs::path{weights}.filename().string(), ".gguf", "");
}

std::unique_ptr<Model> not_here(std::string_view /*argument*/, const Host& /*host*/) {
  throw InputError{"a worker cannot offer the model mcp; have a coding agent start `cultivar mcp`"};
}

std::string agent_name(std::string_view line) {
  if (line == "exchange" || line.starts_with("exchange:")) return std::string{kTravellingAgent};
  std::string name = program_name("agent", line);
  if (name != kTravellingAgent) return name;
  throw InputError{
      "an agent's program cannot be named exchange; start it with `env`, or rename it"};
}

std::unique_ptr<Model> no_replies(std::string_view /*argument*/, const Host& /*host*/) {
  throw InputError{"an agent gives no single replies; name it with command: in place of agent:"};
}

const auto& providers() {
  static const std::array all{
      remote<kChat>(),
      remote<kResponses>(),
      remote<kMessages>(),
      remote<kFim>(),
      Provider{"exchange", [](std::string_view) { return std::string{"exchange"}; }, open_exchange},
      Provider{"local", local_name, open_local},
      Provider{"command", [](std::string_view line) { return program_name("command", line); },
               open_command},
      Provider{"agent", agent_name, no_replies},
      Provider{kMcpModel, [](std::string_view) { return std::string{kMcpModel}; }, not_here},
  };
  return all;
}

const Provider& provider_of(std::string_view spec) {
  const std::string_view prefix = spec.substr(0, spec.find_first_of(":@"));
  std::vector<std::string> known;
  for (const Provider& provider : providers()) {
    if (provider.prefix == prefix) return provider;
    known.emplace_back(provider.prefix);
  }
  throw InputError{"a model is written PROVIDER:NAME, and '{}' is not a provider; {}",
                   one_line(prefix, 60), suggestion(prefix, known)};
}

std::string_view argument_of(std::string_view spec) {
  const std::string_view rest = spec.substr(provider_of(spec).prefix.size());
  return rest.starts_with(':') ? rest.substr(1) : std::string_view{};
}

}  // namespace

std::string model_name(std::string_view spec) { return provider_of(spec).name(argument_of(spec)); }

std::unique_ptr<Model> open_model(std::string_view spec, const Host& host) {
  return provider_of(spec).open(argument_of(spec), host);
}

std::string prompt_as_text(Prompt::Reader prompt) {
  std::string text = fmt::format("{}\n\n{}\n", prompt.getSystem(), prompt.getUser());
  for (const Prompt::Turn::Reader turn : prompt.getTurns()) {
    text += fmt::format("\n# You said\n\n{}\n\n# The result\n\n", turn.getVerbatim());
    for (const Pair::Reader result : turn.getResults()) text += str(result.getValue()) + "\n";
  }
  if (prompt.getTools().size() > 0)
    text += "\nNo tool is within reach here, so write your reply.\n";
  return text;
}

}  // namespace cultivar
