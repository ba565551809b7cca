#include "models/chat.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Json = nlohmann::json;
using Ending = Completion::Ending;

constexpr std::size_t kMostCauseBytes = 400;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json parse(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

/// Servers leave out and retype fields freely, so whatever is not there reads as null.
const Json& member(const Json& json, const char* key) {
  static const Json null;
  const auto found = json.find(key);
  return found != json.end() ? *found : null;
}

const Json& first_or_self(const Json& json) {
  return json.is_array() && !json.empty() ? json.front() : json;
}

std::string text_of(const Json& json) { return json.is_string() ? json.get<std::string>() : ""; }

std::uint64_t count_of(const Json& json) {
  return json.is_number_unsigned() ? json.get<std::uint64_t>() : 0;
}

Json request_body(const Request& request, const ChatRecipient& recipient) {
  const ModelSettings::Reader settings = request.settings;
  Json body{{"model", recipient.model},
            {"messages",
             {{{"role", "system"}, {"content", view(request.prompt.getSystem())}},
              {{"role", "user"}, {"content", view(request.prompt.getUser())}}}}};
  const std::string_view field = view(settings.getMaxTokensField());
  if (settings.getMaxTokens() > 0) {
    body[std::string{field.empty() ? recipient.token_field : field}] = settings.getMaxTokens();
  }
  if (!std::isnan(settings.getTemperature())) body["temperature"] = settings.getTemperature();
  if (settings.getReasoningEffort().size() > 0) {
    body["reasoning_effort"] = view(settings.getReasoningEffort());
  }
  return body;
}

/// Content is a string, null, or parts of which only some are the answer.
std::string content_text(const Json& content) {
  if (!content.is_array()) return text_of(content);
  std::string text;
  for (const Json& part : content) {
    const std::string type = text_of(member(part, "type"));
    if (type == "text" || type == "output_text") text += text_of(member(part, "text"));
  }
  return text;
}

Record<Completion> completion_of(const Json& choice, const Json& usage) {
  const Json& message = member(choice, "message");
  const std::string finish = text_of(member(choice, "finish_reason"));
  std::string refusal = text_of(member(message, "refusal"));
  if (refusal.empty() && finish == "content_filter") refusal = "a content filter stopped the reply";

  const Ending ending = finish == "length" ? Ending::TRUNCATED : Ending::COMPLETE;
  const Record<Completion> completion =
      refusal.empty() ? plain_completion(content_text(member(message, "content")), ending)
                      : plain_completion(refusal, Ending::REFUSED);
  return completion.with([&](Completion::Builder counted) {
    counted.getUsage().setInputTokens(count_of(member(usage, "prompt_tokens")));
    counted.getUsage().setOutputTokens(count_of(member(usage, "completion_tokens")));
  });
}

/// An error is an object with a message, or the message alone.
std::string message_of(const Json& error) {
  return error.is_object() ? text_of(member(error, "message")) : text_of(error);
}

ChatAnswer answer_to_error(long status, const Json& error, const std::string& cause) {
  const std::string words =
      lower_case(fmt::format("{} {} {}", text_of(member(error, "type")),
                             text_of(member(error, "code")), message_of(error)));
  const auto mentions = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
  };
  const auto failure = [&](ChatFailure::Kind kind) { return ChatFailure{kind, cause}; };
  using enum ChatFailure::Kind;

  if (status == 402 ||
      mentions({"insufficient_quota", "credit_balance", "credit balance", "usage_limit_exceeded",
                "spend_limit", "billing_error", "billing_hard_limit"})) {
    return failure(no_credit);
  }
  if (status == 413 || mentions({"context_length", "context length", "context_size", "context size",
                                 "context window", "prompt is too long", "maximum model length",
                                 "content_filter", "content_policy", "invalid_prompt"})) {
    return plain_completion(cause, Ending::REFUSED);
  }
  if (status == 401 || status == 403) return failure(bad_key);
  if (status == 404 || (status >= 300 && status < 400)) return failure(not_found);
  const bool passes =
      status < 300 || status == 408 || status == 409 || status == 429 || status >= 500;
  return failure(passes ? passing : bad_request);
}

ChatAnswer answer_of(long status, const Json& document, std::string_view raw) {
  const Json& body = first_or_self(document);
  const Json& choice = first_or_self(member(body, "choices"));
  const Json& error = choice.contains("error") ? member(choice, "error") : member(body, "error");
  if (status == 200 && error.is_null() && member(choice, "message").is_object()) {
    return completion_of(choice, member(body, "usage"));
  }
  // Some servers put an error's fields at the top; some gateways put its status inside a 200.
  const Json& details = error.is_null() ? body : error;
  if (const auto code = count_of(member(details, "code"));
      status == 200 && code >= 400 && code < 600) {
    status = static_cast<long>(code);
  }
  std::string message = message_of(details);
  if (message.empty())
    message = fmt::format("{}{}", status == 200 ? "not a chat completion: " : "", raw);
  return answer_to_error(status, details,
                         one_line(fmt::format("HTTP {}: {}", status, message), kMostCauseBytes));
}

}  // namespace

std::string chat_request(const Request& request, const ChatRecipient& recipient) {
  return dump(request_body(request, recipient));
}

ChatAnswer read_chat_answer(long status, std::string_view body) {
  return answer_of(status, parse(body), body);
}

std::string batch_request(const Request& request, const ChatRecipient& recipient) {
  return dump({{"custom_id", request.id},
               {"method", "POST"},
               {"url", "/v1/chat/completions"},
               {"body", request_body(request, recipient)}}) +
         '\n';
}

std::optional<BatchReply> read_batch_reply(std::string_view line) {
  const Json json = parse(line);
  const std::string id = text_of(member(json, "custom_id"));
  const Json& error = member(json, "error");
  const Json& response = member(json, "response");
  if (id.empty() || (error.is_null() && !response.is_object())) return std::nullopt;

  const auto refused = [&](std::string_view cause) {
    return BatchReply{id, plain_completion(one_line(cause, kMostCauseBytes), Ending::REFUSED)};
  };
  if (!error.is_null()) return refused(message_of(error).empty() ? line : message_of(error));
  const auto status = static_cast<long>(count_of(member(response, "status_code")));
  const ChatAnswer answer = answer_of(status == 0 ? 200 : status, member(response, "body"), line);
  if (const auto* failure = std::get_if<ChatFailure>(&answer)) return refused(failure->cause);
  return BatchReply{id, std::get<Record<Completion>>(answer)};
}

Record<Completion> plain_completion(const std::string& text, Ending ending) {
  return Record<Completion>::build([&](Completion::Builder completion) {
    completion.setText({text.c_str(), text.size()});
    completion.setEnding(ending);
  });
}

}  // namespace cultivar
