#include <nlohmann/json.hpp>

#include "tests/models/asking.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

std::string stream(const std::vector<const char*>& events) {
  std::string body;
  for (const char* event : events) body += "data: " + Json::parse(event).dump() + "\n\n";
  return body;
}

class Tools : public WithoutKeys {
 protected:
  /// Checks the call that the reply holds, answers it, and returns the body of that second request.
  static Json second_request(const std::string& provider, const std::string& reply) {
    const LoopbackServer server{in_turn({{.body = reply}})};
    const auto model = open_model(provider + ":m@" + server.url());
    auto prompt = Record<Prompt>::build([](Prompt::Builder built) {
      built.initTools(1)[0].setName("check");
      built.getTools()[0].initParameters(1)[0].setName("code");
    });
    const auto first = std::get<Record<Completion>>(model->complete({"1", *prompt}, {}));
    EXPECT_EQ(first->getCalls().size(), 1);
    const ToolCall::Reader call = first->getCalls()[0];
    EXPECT_EQ(str(call.getName()), "check");
    EXPECT_EQ(str(call.getArguments()[0].getValue()), "int x;");

    prompt = prompt.with([&](Prompt::Builder more) {
      Prompt::Turn::Builder turn = more.initTurns(1)[0];
      turn.setVerbatim(first->getVerbatim());
      turn.initResults(1)[0].setName(call.getId());
      turn.getResults()[0].setValue("wrong");
    });
    model->complete({"2", *prompt}, {});
    return Json::parse(server.requests().back().body);
  }
};

TEST_F(Tools, ChatCallIsJoinedFromPiecesAndGoesBackWithItsSignature) {
  const Json body = second_request(
      "openai",
      stream({
          R"({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c1", "type": "function",
          "extra_content": {"google": {"thought_signature": "s"}}, "function": {"name": "check", "arguments": "{\"code\""}}]}}]})",
          R"({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": null, "function": {"arguments": ": \"int x;\"}"}}]},
          "finish_reason": "tool_calls"}]})"}));
  EXPECT_EQ(body["tools"][0]["function"]["parameters"]["required"][0], "code");
  EXPECT_EQ(body["messages"][2]["tool_calls"][0]["extra_content"]["google"]["thought_signature"],
            "s");
  EXPECT_EQ(body["messages"][3],
            Json::parse(R"({"role": "tool", "tool_call_id": "c1", "content": "wrong"})"));
}

TEST_F(Tools, ChatCallGoesBackWithEachBlockOfItsReasoningWhole) {
  const Json body = second_request(
      "openai",
      stream(
          {R"({"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "H", "signature": ""}]}}]})",
           R"({"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "m."}]}}]})",
           R"({"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "s"},
          {"type": "reasoning.encrypted", "index": 0, "data": "a"}, {"type": "reasoning.encrypted", "index": 0, "data": "b"}]}}]})",
           R"({"choices": [{"finish_reason": "tool_calls", "delta": {"reasoning_details": [], "tool_calls": [
          {"id": "c1", "function": {"name": "check", "arguments": {"code": "int x;"}}}]}}]})"}));
  EXPECT_EQ(body["messages"][2]["reasoning_details"], Json::parse(R"([
      {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "s"},
      {"type": "reasoning.encrypted", "index": 0, "data": "a"},
      {"type": "reasoning.encrypted", "index": 0, "data": "b"}])"));
}

TEST_F(Tools, ConversationThatBeganInChatGoesOnInResponses) {
  const LoopbackServer server{in_turn({{.body = R"({"output": []})"}})};
  const auto prompt = Record<Prompt>::build([](Prompt::Builder built) {
    built.initTurns(1)[0].setVerbatim(R"({"role": "assistant", "content": "", "tool_calls": [
        {"id": "c1", "function": {"name": "check", "arguments": "{}"}}]})");
  });
  open_model("responses:m@" + server.url())->complete({"1", *prompt}, {});
  EXPECT_EQ(Json::parse(server.requests().at(0).body)["input"], Json::parse(R"([
      {"role": "user", "content": ""},
      {"type": "function_call", "call_id": "c1", "name": "check", "arguments": "{}"}])"));
}

TEST_F(Tools, MessagesCallGoesBackWithItsThinking) {
  const Json body = second_request(
      "anthropic",
      stream(
          {R"({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}})",
           R"({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}})",
           R"({"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "s"}})",
           R"({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "c1", "name": "check", "input": {}}})",
           R"({"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{\"code\":"}})",
           R"({"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "\"int x;\"}"}})",
           R"({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})"}));
  EXPECT_EQ(body["tools"][0]["input_schema"]["required"][0], "code");
  EXPECT_EQ(body["messages"][1]["content"],
            Json::parse(R"([{"type": "thinking", "thinking": "Hm.", "signature": "s"},
      {"type": "tool_use", "id": "c1", "name": "check", "input": {"code": "int x;"}}])"));
  EXPECT_EQ(body["messages"][2]["content"][0]["tool_use_id"], "c1");
}

TEST_F(Tools, ResponsesCallGoesBackWithItsReasoning) {
  const Json body = second_request("responses", R"({"status": "completed", "output": [
      {"type": "reasoning", "encrypted_content": "e"},
      {"type": "function_call", "call_id": "c1", "name": "check", "arguments": "{\"code\": \"int x;\"}"}]})");
  EXPECT_EQ(body["tools"][0]["name"], "check");
  EXPECT_EQ(body["input"][1]["encrypted_content"], "e");
  EXPECT_EQ(body["input"][3],
            Json::parse(R"({"type": "function_call_output", "call_id": "c1", "output": "wrong"})"));
}

TEST_F(Tools, CallWithBrokenArgumentsIsStillAReply) {
  const LoopbackServer server{in_turn({{.body = R"({"choices": [{"finish_reason": "stop", "message":
      {"tool_calls": [7, {"function": {"name": 3, "arguments": "{oops"}}]}}]})"}})};
  EXPECT_EQ(
      completion_from(*open_model("openai:m@" + server.url()))->getCalls()[0].getArguments().size(),
      0);
}

using Thoughts = WithoutKeys;

TEST_F(Thoughts, AreNeverTheAnswerHoweverTheBlocksAreMixed) {
  const std::string thoughts =
      R"({"type": "thinking", "thinking": "Hm."}, {"type": "redacted_thinking", "data": "x"})";
  const LoopbackServer server{
      in_turn({{.body = R"({"content": [)" + thoughts + "]}"},
               {.body = R"({"content": [{"type": "text", "text": "a"}, )" + thoughts +
                        R"(, {"type": "text", "text": "b"}]})"}})};
  const auto model = open_model("anthropic:m@" + server.url());
  EXPECT_EQ(text_from(*model), "");
  EXPECT_EQ(text_from(*model), "ab");
}

using Middles = WithoutKeys;

TEST_F(Middles, AddressChoosesThePathAndItsFields) {
  const LoopbackServer server{[](const HttpRequest& request) {
    return HttpReply{
        .body =
            request.path == "/infill"
                ? R"({"content": "x", "stop_type": "limit", "tokens_evaluated": 9})"
                : R"({"choices": [{"text": "x", "finish_reason": "stop"}], "usage": {"prompt_tokens": 9}})"};
  }};
  for (const auto& [given, path, field] :
       {std::tuple{"/v1", "/v1/fim/completions", R"("stop":[],"suffix")"},
        {"/v1/completions", "/v1/completions", R"("max_tokens":8192)"},
        {"/infill", "/infill", R"("input_suffix")"}}) {
    const Record<Completion> reply = completion_from(*open_model("fim:m@" + server.url() + given));
    EXPECT_EQ(server.requests().back().path, path);
    EXPECT_THAT(server.requests().back().body, HasSubstr(field));
    EXPECT_TRUE(reply->getIsMiddle());
    EXPECT_EQ(reply->getUsage().getInputTokens(), 9);
    EXPECT_EQ(reply->getEnding() == Completion::Ending::TRUNCATED,
              std::string_view{path} == "/infill");
  }
}

using RateLimit = WithoutKeys;

TEST_F(RateLimit, CallWhoseTurnIsPastItsDeadlineIsNeverSent) {
  const LoopbackServer server{in_turn({chat_completion("x")})};
  const auto model = open_model("openai:m@" + server.url());
  const Query slow{.settings = Record<ModelSettings>::build([](ModelSettings::Builder settings) {
                     settings.setRequestsPerMinute(0.01);
                   })};
  ask(*model, slow);
  EXPECT_THAT([&] { ask(*model, slow); },
              testing::ThrowsMessage<Unavailable>(HasSubstr("rate limit")));
  EXPECT_EQ(server.requests().size(), 1);
}

}  // namespace
}  // namespace cultivar
