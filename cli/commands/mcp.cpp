// The Model Context Protocol over standard input and output, in both of its generations.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <iostream>

#include "app/agent_tools.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 4> kHandshakeVersions{"2025-11-25", "2025-06-18",
                                                             "2025-03-26", "2024-11-05"};
constexpr std::string_view kStatelessVersion = "2026-07-28";
constexpr const char* kInstructions =
    "You write kernels for an evolutionary search. Call take_job, try kernels with check_kernel "
    "and the other instruments, give the best to submit_kernel, and repeat.";

enum Code {
  kUnparsable = -32700,
  kInvalidRequest = -32600,
  kNoSuchMethod = -32601,
  kInvalidParameters = -32602,
  kNoSuchVersion = -32022
};

struct Refusal : std::runtime_error {
  Refusal(Code why, const std::string& message, Json more = {})
      : std::runtime_error{message}, error{{"code", why}, {"message", message}} {
    if (!more.is_null()) error["data"] = std::move(more);
  }

  Json error;
};

struct McpParameter {
  const char* name;
  const char* meaning;
  bool is_required = true;
  const char* type = "string";
};

Json tool(std::string_view name, std::string_view description,
          const std::vector<McpParameter>& parameters) {
  Json schema{{"type", "object"}, {"properties", Json::object()}, {"required", Json::array()}};
  for (const McpParameter& each : parameters) {
    schema["properties"][each.name] = {{"type", each.type}, {"description", each.meaning}};
    if (each.is_required) schema["required"].push_back(each.name);
  }
  return {{"name", name}, {"description", description}, {"inputSchema", schema}};
}

Json tools() {
  constexpr McpParameter kCode{
      "code", "The whole file, or SEARCH/REPLACE edits to the job's first kernel."};
  constexpr const char* kIdea = "One sentence on what you changed and why it is faster.";
  constexpr McpParameter kPart{"part", "Which part to give. The default is 1.", false, "integer"};
  Json all{tool("take_job",
                "Gives the job in hand, or waits up to 45 seconds for the next: the task, the "
                "rules, kernels to improve and their timings. A long job comes in numbered parts; "
                "read them all.",
                {kPart}),
           tool("check_kernel",
                "Compiles, verifies and times a kernel for the job, on the search's device. "
                "Nothing is recorded.",
                {kCode}),
           tool("submit_kernel", "Ends the job with this kernel.",
                {{"idea", kIdea},
                 {"skill", "The offered skill that you followed, if any.", false},
                 kCode})};
  for (const InstrumentTool& each : instrument_tools()) {
    std::vector<McpParameter> parameters{
        {"code", "As for check_kernel. The default is the job's first kernel.", false}, kPart};
    if (is_tried(each.instrument)) parameters.push_back({"idea", kIdea, false});
    all.push_back(tool(each.name, each.description, parameters));
  }
  return all;
}

std::size_t part_in(const Json& arguments) {
  if (!arguments.contains("part") || arguments["part"].is_null()) return 1;
  const Json& part = arguments["part"];
  if (!part.is_number_unsigned() || part == 0)
    throw InputError{"`part` must be a whole number from 1 up, or left out"};
  return part;
}

Json call_tool(AgentTools& agent, const Json& parameters) {
  const std::string name = parameters.value("name", "");
  const Json arguments = parameters.value("arguments", Json::object());
  const auto text = [&](const char* key, bool is_needed = true) {
    const bool is_given = arguments.contains(key) && arguments[key].is_string();
    if (is_needed && !is_given) throw InputError{"{} needs the string `{}`", name, key};
    return is_given ? arguments[key].get<std::string>() : "";
  };
  const auto said = [](const std::string& words, bool is_error = false) {
    return Json{{"content", Json::array({{{"type", "text"}, {"text", words}}})},
                {"isError", is_error}};
  };
  try {
    if (name == "take_job") return said(agent.take_job(part_in(arguments)));
    if (name == "check_kernel") return said(agent.check_kernel(text("code")));
    if (name == "submit_kernel")
      return said(agent.submit_kernel(text("idea"), text("skill", false), text("code")));
    if (const InstrumentTool* used = instrument_tool(name))
      return said(agent.use(*used, text("code", false), text("idea", false), part_in(arguments)));
  } catch (const Error& error) {
    return said(error.what(), true);
  }
  throw Refusal{kInvalidParameters, fmt::format("there is no tool '{}'", name)};
}

Json result_of(AgentTools& agent, const std::string& method, const Json& parameters) {
  const Json server{{"name", "cultivar"}, {"version", version()}};
  const Json capabilities{{"tools", Json::object()}};
  Json versions = kHandshakeVersions;
  versions.insert(versions.begin(), kStatelessVersion);
  const Json asked = parameters.value("_meta", Json::object())
                         .value("io.modelcontextprotocol/protocolVersion", Json());
  if (!asked.is_null() && std::ranges::count(versions, asked) == 0)
    throw Refusal{kNoSuchVersion,
                  "that protocol version is not supported",
                  {{"supported", versions}, {"requested", asked}}};

  Json result{{"resultType", "complete"}};
  const Json lasting{{"ttlMs", 3'600'000}, {"cacheScope", "public"}};
  if (method == "initialize") {
    const std::string wanted = parameters.value("protocolVersion", "");
    return {{"protocolVersion",
             std::ranges::count(kHandshakeVersions, wanted) > 0 ? wanted : kHandshakeVersions[0]},
            {"capabilities", capabilities},
            {"serverInfo", server},
            {"instructions", kInstructions}};
  }
  if (method == "ping") return asked.is_null() ? Json::object() : result;
  if (method == "tools/call") {
    result.update(call_tool(agent, parameters));
    return result;
  }
  result.update(lasting);
  if (method == "tools/list") {
    result["tools"] = tools();
  } else if (method == "server/discover") {
    result.update({{"supportedVersions", versions},
                   {"capabilities", capabilities},
                   {"instructions", kInstructions}});
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = server;
  } else {
    throw Refusal{kNoSuchMethod, fmt::format("there is no method '{}'", method)};
  }
  return result;
}

/// Null for a notification.
Json answer(AgentTools& agent, const std::string& line) {
  const Json request = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  Json reply{{"jsonrpc", "2.0"}, {"id", request.contains("id") ? request["id"] : Json()}};
  try {
    if (request.is_discarded()) throw Refusal{kUnparsable, "that is not JSON"};
    if (!request.contains("method") || !request["method"].is_string())
      throw Refusal{kInvalidRequest, "a request needs a method"};
    if (!request.contains("id")) return {};
    reply["result"] = result_of(agent, request["method"], request.value("params", Json::object()));
  } catch (const Refusal& refusal) {
    reply["error"] = refusal.error;
  } catch (const Json::exception& error) {
    reply["error"] = Refusal{kInvalidParameters, error.what()}.error;
  }
  return reply;
}

}  // namespace

ExitCode command::mcp(const Options& options) {
  AgentTools agent{options.location, options.host};
  for (std::string line; std::getline(std::cin, line);) {
    const Json reply = trim(line).empty() ? Json() : answer(agent, line);
    if (!reply.is_null()) print(reply.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
  }
  return kDone;
}

}  // namespace cultivar
