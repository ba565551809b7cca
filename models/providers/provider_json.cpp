#include "models/providers/provider_json.h"

#include <algorithm>
#include <initializer_list>

#include "support/text.h"

namespace cultivar::wire {
namespace {

/// Every string that is near the top of an error, since providers put their codes anywhere.
std::string words_in(const Json& error, int depth = 5) {
  if (!error.is_structured() || depth == 0) return text_of(error);
  std::string words;
  for (const Json& part : error) words += words_in(part, depth - 1) + " ";
  return words;
}

/// Copying and printing JSON recurse, so a deep document would overflow the stack.
bool is_too_deep(const Json& json, int room = 128) {
  const auto is_deep_part = [&](const Json& part) { return is_too_deep(part, room - 1); };
  return json.is_structured() && (room == 0 || std::any_of(json.begin(), json.end(), is_deep_part));
}

ModelAnswer classify(long status, const Json& error, const std::string& cause) {
  const std::string words = lower_case(words_in(error));
  const auto mentions = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
  };
  const auto failure = [&](ModelFailure::Kind kind) { return ModelFailure{kind, cause}; };
  using enum ModelFailure::Kind;

  // One provider calls its limit for a minute a quota.
  if (status == 429 && mentions({"token-limit"})) return failure(passing);
  // A gateway gave up, and the model behind it may have gone on.
  if (status == 504 || status == 524) return failure(lost);
  if (status == 402 ||
      mentions({"insufficient_quota", "credit_balance", "credit balance", "usage_limit_exceeded",
                "spend_limit", "billing_error", "billing_hard_limit", "usage limits", "perday"})) {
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

}  // namespace

std::string dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json parse(std::string_view text) {
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (is_too_deep(json)) json = Json::value_t::discarded;
  return json;
}

const Json& first_or_self(const Json& json) {
  return json.is_array() && !json.empty() ? json.front() : json;
}

std::string content_text(const Json& content) {
  if (!content.is_array()) return text_of(content);
  std::string text;
  for (const Json& part : content) {
    const std::string type = text_of(part, "type");
    if (type == "text" || type == "output_text") text += text_of(part, "text");
  }
  return text;
}

std::optional<std::vector<Json>> events_in(std::string_view body) {
  const std::string_view start = trim(body);
  if (!start.starts_with("data:") && !start.starts_with("event:") && !start.starts_with(':'))
    return std::nullopt;
  std::vector<Json> events;
  std::string data;
  const auto end_event = [&] {
    if (trim(data) == "[DONE]") events.push_back({{"type", kEndOfStream}});
    if (Json event = parse(std::exchange(data, {})); event.is_object())
      events.push_back(std::move(event));
  };
  for (const std::string_view line : split(body, '\n')) {
    if (trim(line).empty()) end_event();
    if (line.starts_with("data:")) data += line.substr(line.find(':') + 1);
  }
  end_event();
  return events;
}

std::uint64_t billed_output(const Json& usage, std::uint64_t input, std::uint64_t output) {
  std::uint64_t reasoning = 0;
  for (const Json* part : {&usage, &member(usage, "completion_tokens_details"),
                           &member(usage, "output_tokens_details")}) {
    reasoning = std::max(
        {reasoning, count_of(*part, "reasoning_tokens"), count_of(*part, "thinking_tokens")});
  }
  if (reasoning > output) output += reasoning;
  const std::uint64_t total = count_of(usage, "total_tokens");
  return std::max(output, total - std::min(total, input));
}

Tokens tokens_in(const Json& usage, const std::string& input, const char* output) {
  const std::string details_key = input + "_details";
  const Json& details = member(usage, details_key.c_str());
  const std::uint64_t read = count_of(usage, input.c_str());
  return {.input = read,
          .cache_read = count_of(details, "cached_tokens"),
          .cache_written = count_of(details, "cache_write_tokens"),
          .output = billed_output(usage, read, count_of(usage, output))};
}

Record<Completion> completion(const std::string& text, Ending ending, const Tokens& tokens) {
  return plain_completion(text, ending).with([&](Completion::Builder counted) {
    Usage::Builder usage = counted.getUsage();
    usage.setInputTokens(tokens.input);
    usage.setOutputTokens(tokens.output);
    usage.setCacheReadTokens(std::min(tokens.cache_read, tokens.input));
    usage.setCacheWrittenTokens(std::min(tokens.cache_written, tokens.input));
  });
}

const Json& error_in(const Json& document) {
  return member(document, "error").is_null() ? document : member(document, "error");
}

std::string message_of(const Json& error) {
  return error.is_object() ? text_of(error, "message") : text_of(error);
}

ModelAnswer answer_to_error(long status, const Json& document, std::string_view raw) {
  const Json& error = error_in(document);
  // Some gateways put an error's status inside a 200.
  if (const auto code = count_of(error, "code"); status == 200 && code >= 400 && code < 600) {
    status = static_cast<long>(code);
  }
  std::string message = message_of(error);
  if (message.empty())
    message = fmt::format("{}{}", status == 200 ? "not a model's reply: " : "", raw);
  return classify(status, error,
                  one_line(fmt::format("HTTP {}: {}", status, message), kMostCauseBytes));
}

ModelAnswer answer_to_broken_stream(const Json& error, bool had_output) {
  if (error.is_null())
    return ModelFailure{ModelFailure::Kind::lost, "the stream ended before the reply did"};
  ModelAnswer answer = answer_to_error(200, error, "an error in the stream");
  if (!had_output) return answer;
  if (const auto* failure = std::get_if<ModelFailure>(&answer))
    return ModelFailure{ModelFailure::Kind::lost, failure->cause};
  // A refusal that came after at least one token is not free.
  return std::get<Record<Completion>>(answer).with(
      [](Completion::Builder late) { late.getUsage().setOutputTokens(1); });
}

std::optional<Seconds> retry_delay_in(std::string_view body) {
  const Json document = parse(body);
  for (const Json& detail : member(first_or_self(document), "error", "details")) {
    if (const auto seconds = parse_number(replace_all(text_of(detail, "retryDelay"), "s", "")))
      return Seconds{*seconds};
  }
  return std::nullopt;
}

}  // namespace cultivar::wire
