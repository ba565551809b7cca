#include <cmath>
#include <map>

#include "models/providers/dialect.h"
#include "models/providers/tool_calls.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

using namespace wire;

Json write_messages_request(const Request& request, const Recipient& recipient) {
  const ModelSettings::Reader settings = request.settings;
  const Json system{{"type", "text"},
                    {"text", view(request.prompt.getSystem())},
                    {"cache_control", {{"type", "ephemeral"}}}};
  const Json user{{"role", "user"}, {"content", view(request.prompt.getUser())}};
  Json body{{"model", recipient.model},
            {"system", Json::array({system})},
            {"messages", Json::array({user})},
            {"max_tokens", settings.getMaxTokens()},
            {"stream", true}};
  for (const Tool::Reader tool : request.prompt.getTools())
    body["tools"].push_back(declaration_of(tool, "input_schema"));
  for (const Prompt::Turn::Reader turn : request.prompt.getTurns()) {
    Json results = Json::array();
    for (const Pair::Reader result : turn.getResults()) {
      results.push_back({{"type", "tool_result"},
                         {"tool_use_id", view(result.getName())},
                         {"content", view(result.getValue())}});
    }
    body["messages"].push_back(
        {{"role", "assistant"}, {"content", parse(view(turn.getVerbatim()))}});
    body["messages"].push_back({{"role", "user"}, {"content", results}});
  }
  if (!std::isnan(settings.getTemperature())) body["temperature"] = settings.getTemperature();
  const std::string_view effort = view(settings.getReasoningEffort());
  if (effort == "none") return body;
  // Some models think only if they are asked to.
  body["thinking"]["type"] = "adaptive";
  if (!effort.empty()) body["output_config"]["effort"] = effort;
  return body;
}

std::string refusal_in(const Json& stop_details) {
  std::string cause = "the model declined to answer";
  if (const std::string category = text_of(stop_details, "category"); !category.empty())
    cause += fmt::format(" ({})", category);
  if (const std::string why = text_of(stop_details, "explanation"); !why.empty())
    cause += ": " + why;
  return cause;
}

/// A reply as it stands, whole or so far.
struct MessagesReply {
  Json blocks = Json::array();
  std::string stop_reason;
  Json stop_details;
  std::uint64_t uncached = 0;
  Tokens tokens;

  /// Each count is of the whole reply so far, and a later event may leave it out.
  void count(const Json& usage) {
    for (const auto& [name, total] : {std::pair{"input_tokens", &uncached},
                                      {"cache_read_input_tokens", &tokens.cache_read},
                                      {"cache_creation_input_tokens", &tokens.cache_written}}) {
      *total = std::max(*total, count_of(usage, name));
    }
    tokens.input = uncached + tokens.cache_read + tokens.cache_written;
    const std::uint64_t output = count_of(usage, "output_tokens");
    tokens.output = std::max(tokens.output, billed_output(usage, tokens.input, output));
  }

  [[nodiscard]] Record<Completion> whole() const {
    if (stop_reason == "refusal")
      return completion(refusal_in(stop_details), Ending::REFUSED, tokens);
    const bool is_cut = stop_reason == "max_tokens" ||
                        stop_reason == "model_context_window_exceeded" ||
                        stop_reason == "pause_turn";
    std::vector<Called> called;
    Json sent_back = Json::array();
    for (const Json& block : blocks) {
      // The format refuses a blank text.
      if (member(block, "type") != "text" || !trim(text_of(block, "text")).empty())
        sent_back.push_back(block);
      if (member(block, "type") != "tool_use") continue;
      called.push_back({text_of(block, "id"), text_of(block, "name"), member(block, "input")});
    }
    return with_calls(
        completion(content_text(blocks), is_cut ? Ending::TRUNCATED : Ending::COMPLETE, tokens),
        called, sent_back);
  }
};

/// Puts a stream's blocks together again, by their indexes.
void add_to_blocks(std::map<std::uint64_t, Json>& blocks, const Json& event) {
  const std::uint64_t index = count_of(event, "index");
  if (const Json& start = member(event, "content_block"); start.is_object()) blocks[index] = start;
  for (const char* key : {"text", "thinking", "signature", "partial_json"}) {
    if (!member(event, "delta", key).is_string()) continue;
    Json& block = blocks[index];
    if (!block.contains("type")) block["type"] = key;
    if (!block[key].is_string()) block[key] = "";
    block[key].get_ref<std::string&>() += text_of(event, "delta", key);
  }
}

/// A tool's input is streamed as text.
Json with_parsed_input(Json block) {
  if (const Json input = parse(text_of(block, "partial_json")); input.is_object())
    block["input"] = input;
  block.erase("partial_json");
  return block;
}

ModelAnswer messages_answer_of(const std::vector<Json>& events) {
  MessagesReply reply;
  std::map<std::uint64_t, Json> blocks;
  bool had_output = false;
  for (const Json& event : events) {
    const std::string type = text_of(event, "type");
    const Json& delta = member(event, "delta");
    if (type == "error") return answer_to_broken_stream(member(event, "error"), had_output);
    if (type == "message_start") reply.count(member(event, "message", "usage"));
    add_to_blocks(blocks, event);
    had_output |= type == "content_block_delta";
    if (type != "message_delta") continue;
    reply.count(member(event, "usage"));
    reply.stop_reason = text_of(delta, "stop_reason");
    if (reply.stop_reason.empty()) continue;
    reply.stop_details = member(delta, "stop_details");
    for (const auto& [index, block] : blocks) reply.blocks.push_back(with_parsed_input(block));
    return reply.whole();
  }
  return answer_to_broken_stream({}, had_output);
}

ModelAnswer read_messages_answer(long status, std::string_view body) {
  if (const auto events = status == 200 ? events_in(body) : std::nullopt)
    return messages_answer_of(*events);
  const Json message = parse(body);
  if (status != 200 || !member(message, "content").is_array())
    return answer_to_error(status, message, body);
  MessagesReply reply{member(message, "content"), text_of(message, "stop_reason"),
                      member(message, "stop_details")};
  reply.count(member(message, "usage"));
  return reply.whole();
}

}  // namespace

const Dialect kMessages{.provider = "anthropic",
                        .host = "api.anthropic.com",
                        .key_variable = "ANTHROPIC_API_KEY",
                        .key_header = "x-api-key: ",
                        .version_header = "anthropic-version: 2023-06-01",
                        .paths = {"/messages"},
                        .request = write_messages_request,
                        .read = read_messages_answer};

}  // namespace cultivar
