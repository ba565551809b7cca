#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/settings.capnp.h"

/// What a broker can tell of a model from its name and the settings alone.
namespace cultivar {

/// What `cultivar mcp` offers itself as.
constexpr std::string_view kMcpModel = "mcp";
/// The agent whose workspaces travel through an exchange's folder.
constexpr std::string_view kTravellingAgent = "agent:exchange";

/// Whether it works in sessions, in place of replying.
inline bool is_agent(std::string_view model) { return model.starts_with("agent:"); }
inline bool only_infills(std::string_view model) { return model.starts_with("fim:"); }
/// Whether it may spend any number of tokens on one request.
inline bool is_unbounded(std::string_view model) { return model.starts_with("command:"); }
/// Whether it is known to bill reasoning that `model.max_tokens` does not limit.
inline bool reasons_past_cap(std::string_view model) {
  return model.find("grok") != std::string_view::npos;
}
inline bool is_exchange(std::string_view model) {
  return model == "exchange" || model == kTravellingAgent;
}
/// Whether asking it again can cost again.
inline bool bills_each_try(std::string_view model) { return !is_exchange(model); }

/// Reads `model.prices`: for each model, dollars for input, output and perhaps cached tokens.
/// Throws InputError.
std::map<std::string, std::vector<double>> prices_in(std::string_view setting);

/// The settings, with this model's own in their place.
Record<ModelSettings> settings_for(std::string_view model, ModelSettings::Reader settings);

/// In dollars. NaN if the model has no price.
double price_of(ModelSettings::Reader settings, Usage::Reader usage);

}  // namespace cultivar
