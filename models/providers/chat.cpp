#include "models/providers/chat.h"

#include <cmath>
#include <map>

#include "models/providers/prompt_cache.h"
#include "models/providers/tool_calls.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

using namespace wire;

Json request_body(const Request& request, const Recipient& recipient) {
  const ModelSettings::Reader settings = request.settings;
  Json body{{"model", recipient.model},
            {"messages",
             {{{"role", "system"}, {"content", view(request.prompt.getSystem())}},
              {{"role", "user"}, {"content", view(request.prompt.getUser())}}}}};
  for (const Tool::Reader tool : request.prompt.getTools())
    body["tools"].push_back(
        {{"type", "function"}, {"function", declaration_of(tool, "parameters")}});
  for (const Prompt::Turn::Reader turn : request.prompt.getTurns()) {
    body["messages"].push_back(parse(view(turn.getVerbatim())));
    for (const Pair::Reader result : turn.getResults()) {
      body["messages"].push_back({{"role", "tool"},
                                  {"tool_call_id", view(result.getName())},
                                  {"content", view(result.getValue())}});
    }
  }
  const std::string_view field = view(settings.getMaxTokensField());
  if (settings.getMaxTokens() > 0) {
    body[std::string{!field.empty()          ? field
                     : recipient.is_official ? "max_completion_tokens"
                                             : "max_tokens"}] = settings.getMaxTokens();
  }
  if (!std::isnan(settings.getTemperature())) body["temperature"] = settings.getTemperature();
  if (settings.getReasoningEffort().size() > 0) {
    body["reasoning_effort"] = view(settings.getReasoningEffort());
  }
  return body;
}

void append_text(Json& object, const std::string& key, const Json& more) {
  if (text_of(more).empty()) return;
  if (!object[key].is_string()) object[key] = "";
  object[key].get_ref<std::string&>() += text_of(more);
}

/// A reply as it stands, whole or so far.
struct ChatReply {
  std::string text;
  std::string refusal;
  std::string finish;
  Tokens tokens;
  std::map<std::uint64_t, Json> calls;
  Json thoughts = Json::object();  ///< Some servers refuse a tool's result without them.

  /// A stream gives a call's arguments in pieces, and any other field once.
  void add_call(Json piece) {
    const Json& index = member(piece, "index");
    Json& call = calls[index.is_null() ? calls.size() : count_of(index)];
    const auto of_function = [](const Json& each, const char* key) {
      const Json& value = member(each, "function", key);
      return value.is_object() ? dump(value) : text_of(value);
    };
    const std::string name = of_function(of_function(call, "name").empty() ? piece : call, "name");
    const std::string arguments = of_function(call, "arguments") + of_function(piece, "arguments");
    piece.erase("index");
    if (call.is_object()) piece.update(call);
    call = std::move(piece);
    call["function"] = {{"name", name}, {"arguments", arguments}};
  }

  /// A signature covers a whole block of reasoning, whose text a stream gives in pieces.
  void add_detail(const Json& piece, bool is_streamed) {
    Json& details = thoughts["reasoning_details"];
    const auto is_as_last = [&](const char* key) {
      return member(details.back(), key) == member(piece, key);
    };
    if (!is_streamed || details.empty() || piece.contains("data") || !is_as_last("type") ||
        !is_as_last("index")) {
      details.push_back(piece);
      return;
    }
    for (const auto& field : piece.items()) {
      if (field.key() == "text" || field.key() == "summary") {
        append_text(details.back(), field.key(), field.value());
      } else if (!text_of(field.value()).empty()) {
        details.back()[field.key()] = field.value();
      }
    }
  }

  /// `part` is "message" in a whole reply, and "delta" in a stream.
  void add(const Json& document, const char* part) {
    const Json& choice = first_or_self(member(document, "choices"));
    const Json& said = member(choice, part);
    text += content_text(member(said, "content"));
    refusal += text_of(said, "refusal");
    for (const Json& piece : member(said, "tool_calls")) {
      if (piece.is_object()) add_call(piece);
    }
    for (const char* key : {"reasoning", "reasoning_content"}) {
      append_text(thoughts, key, member(said, key));
    }
    for (const Json& piece : member(said, "reasoning_details")) {
      if (piece.is_object()) add_detail(piece, std::string_view{part} == "delta");
    }
    if (!text_of(choice, "finish_reason").empty()) finish = text_of(choice, "finish_reason");
    const Json& usage = member(document, "usage");
    if (usage.is_object()) tokens = tokens_in(usage, "prompt_tokens", "completion_tokens");
  }

  [[nodiscard]] Record<Completion> whole() const {
    if (!refusal.empty()) return completion(refusal, Ending::REFUSED, tokens);
    if (finish == "content_filter")
      return completion("a content filter stopped the reply", Ending::REFUSED, tokens);
    Json message{{"role", "assistant"}, {"content", text}};
    message.update(thoughts);
    std::vector<Called> called;
    for (const auto& [index, call] : calls) {
      Json& sent_back = message["tool_calls"].emplace_back(call)["function"]["arguments"];
      // Some servers read the arguments of past calls, and refuse a request over broken ones.
      if (!parse(text_of(sent_back)).is_object()) sent_back = "{}";
      called.push_back(
          {text_of(call, "id"), call["function"]["name"], call["function"]["arguments"]});
    }
    return with_calls(
        completion(text, finish == "length" ? Ending::TRUNCATED : Ending::COMPLETE, tokens), called,
        message);
  }
};

/// The part of a document that has an error in it, if any does.
const Json& holder_of_error(const Json& document) {
  const Json& choice = first_or_self(member(document, "choices"));
  return member(choice, "error").is_null() ? document : choice;
}

ModelAnswer chat_answer_of(long status, const Json& document, std::string_view raw) {
  const Json& body = first_or_self(document);
  const bool has_message = member(first_or_self(member(body, "choices")), "message").is_object();
  if (status != 200 || !has_message || !member(holder_of_error(body), "error").is_null()) {
    return answer_to_error(status, holder_of_error(body), raw);
  }
  ChatReply reply;
  reply.add(body, "message");
  return reply.whole();
}

ModelAnswer chat_answer_of(const std::vector<Json>& events) {
  ChatReply reply;
  for (const Json& event : events) {
    if (const Json& error = member(holder_of_error(event), "error"); !error.is_null()) {
      return answer_to_broken_stream(error, &event != events.data());
    }
    if (member(event, "type") == kEndOfStream) return reply.whole();
    reply.add(event, "delta");
  }
  // The count of tokens comes last, and a reply is worth keeping without it.
  return reply.finish.empty() ? answer_to_broken_stream({}, true) : reply.whole();
}

Json write_chat_request(const Request& request, const Recipient& recipient) {
  const std::string_view system = view(request.prompt.getSystem());
  Json body = request_body(request, recipient);
  if (takes_cache_breakpoints(recipient))
    body["messages"][0]["content"] = cached_content("text", system);
  add_cache_options(body, system, recipient);
  body.update({{"stream", true}, {"stream_options", {{"include_usage", true}}}});
  return body;
}

}  // namespace

ModelAnswer read_chat_answer(long status, std::string_view body) {
  const auto events = status == 200 ? events_in(body) : std::nullopt;
  return events ? chat_answer_of(*events) : chat_answer_of(status, parse(body), body);
}

const Dialect kChat{.provider = "openai",
                    .host = "api.openai.com",
                    .key_variable = "OPENAI_API_KEY",
                    .paths = {"/chat/completions"},
                    .request = write_chat_request,
                    .read = read_chat_answer};

std::string batch_request(const Request& request, const Recipient& recipient) {
  return dump({{"custom_id", request.id},
               {"method", "POST"},
               {"url", "/v1/chat/completions"},
               {"body", request_body(request, recipient)}}) +
         '\n';
}

std::optional<BatchReply> read_batch_reply(std::string_view line) {
  const Json json = parse(line);
  const std::string id = text_of(json, "custom_id");
  const Json& error = member(json, "error");
  const Json& response = member(json, "response");
  if (id.empty() || (error.is_null() && !response.is_object())) return std::nullopt;

  const auto refused = [&](std::string_view cause) {
    return BatchReply{id, plain_completion(one_line(cause, kMostCauseBytes), Ending::REFUSED)};
  };
  if (!error.is_null()) return refused(message_of(error).empty() ? line : message_of(error));
  const auto status = static_cast<long>(count_of(response, "status_code"));
  const ModelAnswer answer =
      chat_answer_of(status == 0 ? 200 : status, member(response, "body"), line);
  if (const auto* failure = std::get_if<ModelFailure>(&answer)) return refused(failure->cause);
  return BatchReply{id, std::get<Record<Completion>>(answer)};
}

}  // namespace cultivar
