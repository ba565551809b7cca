// What reads models' answers, settings, addresses and stored records.

#include <cmath>

#include "cli/config.h"
#include "models/agent_output.h"
#include "models/providers/chat.h"
#include "population/store/redis.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "protocol/settings.h"
#include "support/text.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/target.h"
#include "tests/tasks/sample_task.h"

namespace cultivar::fuzz {
namespace {

const std::string kChatReply = R"({"choices": [{"finish_reason": "length", "message": {
"content": [{"type": "text", "text": "a"}], "refusal": null, "reasoning": "r", "tool_calls": [
{"id": "1", "function": {"name": "f", "arguments": {"code": "x"}}}]}}],
"usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}}})";
const std::string kOverloaded = R"({"error": {"code": 503, "message": "overloaded"}})";

const std::string kDeep = std::string(100'000, '[') + std::string(100'000, ']');
/// Packed: a struct whose one pointer is to a list of a thousand elements of no size.
const std::string kEmptyElements = "\x10\x02\x40\x01\x31\x01\x40\x1f";

std::string stream_of(const std::vector<std::string>& events) {
  return "data: " + join(events, "\n\ndata: ") + "\n\n";
}

bool is_completion(const ModelAnswer& answer) {
  if (const auto* failure = std::get_if<ModelFailure>(&answer)) {
    require(failure->cause.find('\n') == std::string::npos, "a failure's cause is one line");
    return false;
  }
  const auto& completion = std::get<Record<Completion>>(answer);
  require_storable(completion);
  const Usage::Reader usage = completion->getUsage();
  require(usage.getCacheReadTokens() <= usage.getInputTokens(), "cached tokens are among inputs");
  return true;
}

template <const Dialect& Format>
bool answer(std::string_view body) {
  is_completion(Format.read(429, body));
  return is_completion(Format.read(200, body));
}

bool batch_reply(std::string_view line) {
  const auto reply = read_batch_reply(line);
  require(!reply || !reply->id.empty(), "a reply has an id");
  return reply && is_completion(reply->completion);
}

bool agent_output(std::string_view output) { return is_completion(read_agent_output(output)); }

bool setting(std::string_view text) {
  const std::vector<std::string> overrides{std::string{text}};
  const auto settings = unless_refused([&] { return with_overrides({}, overrides); });
  if (settings) require_storable(*settings);
  return settings.has_value();
}

bool config(std::string_view text) {
  const auto overrides =
      unless_refused([&] { return overrides_in(std::string{text}, "config.yaml"); });
  // They are said to be checked, so this may not refuse them.
  if (overrides) require_storable(with_overrides({}, *overrides));
  return overrides.has_value();
}

bool duration(std::string_view text) {
  const auto read = unless_refused([&] { return parse_duration(text); });
  if (!read) return false;
  const Seconds shown = parse_duration(format_duration(*read));
  require(std::abs((shown - *read).count()) <= 60, "a duration reads back, to the minute");
  return true;
}

bool redis_url(std::string_view url) {
  const auto address = unless_refused([&] { return RedisAddress::parse(url); });
  if (!address) return false;
  require(!address->socket.empty() || !address->host.empty(), "an address names a server");
  require(address->port >= 1 && address->port <= 65535, "a port is in range");
  return true;
}

template <Record<Task> (*Read)(std::string_view)>
bool record(std::string_view bytes) {
  const auto task = unless_refused<Malformed>([&] { return Read(bytes); });
  if (!task) return false;
  require_storable(*task);
  // Each field is read, and one that holds the wrong kind of pointer may say so.
  return unless_refused<kj::Exception>([&] { return to_json(*task); }).has_value();
}

}  // namespace

std::vector<Parser> service_parsers() {
  return {
      {"chat",
       answer<kChat>,
       {kChatReply,
        stream_of(
            {R"({"choices": [{"delta": {"content": "a", "reasoning_content": "r"}}]})",
             R"({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"name": "f"}}]}}]})",
             R"({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "{}"}}]}}]})",
             "[DONE]"})},
       {kOverloaded, stream_of({"{}", kOverloaded}),
        R"({"choices": [{"message": {"tool_calls": [{"a": )" + kDeep + "}]}}]}"}},
      {"messages",
       answer<kMessages>,
       {R"({"content": [{"type": "text", "text": "a"}], "stop_reason": "max_tokens"})",
        stream_of({R"({"type": "message_start", "message": {"usage": {"input_tokens": 3}}})",
                   R"({"index": 0, "content_block": {"type": "tool_use", "id": "1", "name": "f"}})",
                   R"({"type": "content_block_delta", "delta": {"partial_json": "{\"code\": 1}"}})",
                   R"({"index": 1, "delta": {"thinking": "t", "signature": "s"}})",
                   R"({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})"})},
       {stream_of({R"({"type": "error", "error": {"type": "billing_error"}})"}),
        R"({"content": )" + kDeep + "}"}},
      {"responses",
       answer<kResponses>,
       {R"({"status": "incomplete", "usage": {"input_tokens": 2}, "output": [
{"type": "message", "content": [{"type": "output_text", "text": "a"}]},
{"type": "function_call", "call_id": "1", "name": "f", "arguments": "{\"code\": \"x\"}"}]})",
        stream_of({R"({"type": "response.completed", "response": {"output": []}})"})},
       {stream_of({R"({"type": "response.failed", "response": {"error": "down"}})"})}},
      {"fim",
       answer<kFim>,
       {R"({"choices": [{"text": "a"}], "usage": {"prompt_tokens": 2}})",
        R"({"content": "a", "stop_type": "limit", "tokens_evaluated": 2})"},
       {kOverloaded}},
      {"batch-reply",
       batch_reply,
       {R"({"custom_id": "a", "response": {"status_code": 200, "body": )" + kChatReply + "}}",
        R"({"custom_id": "a", "error": {"message": "expired"}})"},
       {R"({"custom_id": "a"})"}},
      {"agent-output",
       agent_output,
       {R"({"result": "a", "total_cost_usd": 0.5, "usage": {"cache_read_input_tokens": 2}})",
        R"({"item": {"type": "agent_message", "text": "a"}}
{"type": "text", "part": {"text": "b"}})"},
       {R"({"is_error": true, "subtype": "busy"})", kOverloaded}},
      {"setting",
       setting,
       {"search.islands = 3", "search.bandit=False", "judge.torch_compile=off",
        "model.prices=a:b=1/2.5/0.1, c=0/0", "model.timeout_seconds=1e3"},
       {"search.island=3"}},
      {"config",
       config,
       {"search: {islands: 2, bandit: true}\nmodel:\n  max_tokens: &n 99\njudge.calls: *n\n"},
       {"search: [1]"}},
      {"duration",
       duration,
       {"90", "1h30m", " 2d 1.5s"},
       {"1h30", "1e308d", "9223372036854775807"}},
      {"redis-url",
       redis_url,
       {"redis://me:p%40ss@[::1]:7000/2", "redis://host", "unix://redis.sock"},
       {"redis://host:0", "redis://[::7000", "unix://"}},
      {"record", record<Record<Task>::parse>, {sample_task().bytes()}, {"12345678"}},
      {"packed-record",
       record<Record<Task>::unpack>,
       {sample_task().packed()},
       {"\xff", kEmptyElements}},
  };
}

}  // namespace cultivar::fuzz
