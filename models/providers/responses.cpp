#include <cmath>

#include "models/providers/dialect.h"
#include "models/providers/prompt_cache.h"
#include "models/providers/tool_calls.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

using namespace wire;

/// What the model said in one turn. A stored search may have had it through Chat Completions.
Json items_of(const Json& verbatim) {
  if (!verbatim.is_object()) return verbatim;
  Json items = Json::array();
  for (const Json& call : member(verbatim, "tool_calls")) {
    items.push_back({{"type", "function_call"},
                     {"call_id", member(call, "id")},
                     {"name", member(call, "function", "name")},
                     {"arguments", member(call, "function", "arguments")}});
  }
  return items;
}

Json conversation_of(Prompt::Reader prompt) {
  Json items = Json::array({{{"role", "user"}, {"content", view(prompt.getUser())}}});
  for (const Prompt::Turn::Reader turn : prompt.getTurns()) {
    for (const Json& item : items_of(parse(view(turn.getVerbatim())))) items.push_back(item);
    for (const Pair::Reader result : turn.getResults()) {
      items.push_back({{"type", "function_call_output"},
                       {"call_id", view(result.getName())},
                       {"output", view(result.getValue())}});
    }
  }
  return items;
}

Json write_responses_request(const Request& request, const Recipient& recipient) {
  const ModelSettings::Reader settings = request.settings;
  const std::string_view system = view(request.prompt.getSystem());
  Json body{{"model", recipient.model},
            {"input", conversation_of(request.prompt)},
            {"max_output_tokens", settings.getMaxTokens()},
            {"store", false},
            {"stream", true}};
  for (const Tool::Reader tool : request.prompt.getTools()) {
    body["tools"].push_back(declaration_of(tool, "parameters"));
    body["tools"].back()["type"] = "function";
    // Nothing is stored, so the reasoning must come here to be sent back.
    body["include"] = Json::array({"reasoning.encrypted_content"});
  }
  if (takes_cache_breakpoints(recipient)) {
    // Instructions cannot hold a breakpoint.
    const Json message{{"role", "developer"}, {"content", cached_content("input_text", system)}};
    body["input"].insert(body["input"].begin(), message);
  } else {
    body["instructions"] = system;
    if (request.prompt.getTurns().size() == 0) body["input"] = view(request.prompt.getUser());
  }
  if (!std::isnan(settings.getTemperature())) body["temperature"] = settings.getTemperature();
  if (settings.getReasoningEffort().size() > 0)
    body["reasoning"]["effort"] = view(settings.getReasoningEffort());
  add_cache_options(body, system, recipient);
  return body;
}

Record<Completion> completion_of(const Json& response) {
  const Tokens tokens = tokens_in(member(response, "usage"), "input_tokens", "output_tokens");
  std::string text;
  std::vector<Called> called;
  for (const Json& item : member(response, "output")) {
    if (member(item, "type") == "function_call")
      called.push_back(
          {text_of(item, "call_id"), text_of(item, "name"), member(item, "arguments")});
    if (member(item, "type") != "message") continue;
    for (const Json& part : member(item, "content")) {
      if (member(part, "type") == "refusal")
        return completion(text_of(part, "refusal"), Ending::REFUSED, tokens);
    }
    text += content_text(member(item, "content"));
  }
  if (member(response, "incomplete_details", "reason") == "content_filter") {
    return completion("a content filter stopped the reply", Ending::REFUSED, tokens);
  }
  const Ending ending =
      member(response, "status") == "incomplete" ? Ending::TRUNCATED : Ending::COMPLETE;
  return with_calls(completion(text, ending, tokens), called, member(response, "output"));
}

/// The event that ends a stream holds the whole response again.
ModelAnswer responses_answer_of(const std::vector<Json>& events) {
  bool had_output = false;
  for (const Json& event : events) {
    const std::string type = text_of(event, "type");
    const Json& response = member(event, "response");
    if (type == "response.completed" || type == "response.incomplete")
      return completion_of(response);
    if (type == "response.failed")
      return answer_to_broken_stream(member(response, "error"), had_output);
    if (type == "error") return answer_to_broken_stream(event, had_output);
    had_output |= type.starts_with("response.output");
  }
  return answer_to_broken_stream({}, had_output);
}

ModelAnswer read_responses_answer(long status, std::string_view body) {
  if (const auto events = status == 200 ? events_in(body) : std::nullopt)
    return responses_answer_of(*events);
  const Json response = parse(body);
  const bool is_reply =
      status == 200 && member(response, "output").is_array() && member(response, "error").is_null();
  return is_reply ? completion_of(response) : answer_to_error(status, response, body);
}

}  // namespace

const Dialect kResponses{.provider = "responses",
                         .host = "api.openai.com",
                         .key_variable = "OPENAI_API_KEY",
                         .paths = {"/responses"},
                         .request = write_responses_request,
                         .read = read_responses_answer};

}  // namespace cultivar
