#include "models/providers/dialect.h"

#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include "models/providers/concessions.h"
#include "support/text.h"
#include "tests/models/asking.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

/// One reply in a format: "Done.", for 100 tokens in, 60 of them from the cache, and 20 out.
struct Sample {
  const Dialect* dialect;
  std::string whole;
  std::vector<std::string> events;  ///< The reply is whole with the third.
  std::string failing_event;
  std::string finished;  ///< What says that it ended well, and
  std::string capped;    ///< what says instead that it met the cap.
  std::string key_header;
  std::string sent;  ///< Part of a request for high effort.
};

void PrintTo(const Sample& sample, std::ostream* out) { *out << sample.dialect->provider; }

std::vector<Sample> samples() {
  const std::string chat_usage =
      R"("usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":60}})";
  const std::string response =
      R"({"status":"completed","error":null,"output":[{"type":"reasoning"},)"
      R"({"type":"message","content":[{"type":"output_text","text":"Done."}]}],)"
      R"("usage":{"input_tokens":100,"output_tokens":20,"input_tokens_details":{"cached_tokens":60}}})";
  const std::string counts =
      R"("usage":{"input_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":10,"output_tokens":)";
  return {
      {&kChat,
       R"({"choices":[{"message":{"content":"Done."},"finish_reason":"stop"}],)" + chat_usage + "}",
       {R"({"choices":[{"delta":{"reasoning":"Hm."}}],"usage":null})",
        R"({"choices":[{"delta":{"content":"Do"},"finish_reason":null}]})",
        R"({"choices":[{"delta":{"content":"ne."},"finish_reason":"stop"}]})",
        R"({"choices":[],)" + chat_usage + "}", "[DONE]"},
       R"({"error":{"code":502,"message":"Busy."}})",
       R"("stop")",
       R"("length")",
       "authorization",
       R"("reasoning_effort":"high")"},
      {&kResponses,
       response,
       {R"({"type":"response.created"})", R"({"type":"response.output_text.delta","delta":"Do"})",
        R"({"type":"response.completed","response":)" + response + "}"},
       R"({"type":"response.failed","response":{"error":{"code":"server_error","message":"Busy."}}})",
       R"("completed")",
       R"("incomplete")",
       "authorization",
       R"("reasoning":{"effort":"high"})"},
      {&kMessages,
       R"({"content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Done."}],"stop_reason":"end_turn",)" +
           counts + "20}}",
       {R"({"type":"message_start","message":{)" + counts + "1}}}",
        R"({"type":"content_block_delta","delta":{"type":"text_delta","text":"Done."}})",
        R"({"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":20}})",
        R"({"type":"message_stop"})"},
       R"({"type":"error","error":{"type":"overloaded_error","message":"Busy."}})",
       R"("end_turn")",
       R"("max_tokens")",
       "x-api-key",
       R"("output_config":{"effort":"high"})"},
  };
}

HttpReply streamed(const std::vector<std::string>& events) {
  std::string body = ": keep-alive\r\n\r\n";
  for (const std::string& event : events) body += "event: any\r\ndata: " + event + "\r\n\r\n";
  return {200, body};
}

class Dialects : public WithoutKeys, public testing::WithParamInterface<Sample> {
 protected:
  static std::unique_ptr<Model> model_at(const LoopbackServer& server) {
    return open_model(fmt::format("{}:big@{}/v1", GetParam().dialect->provider, server.url()));
  }

  static std::vector<std::string> first_events(int count) {
    return {GetParam().events.begin(), GetParam().events.begin() + count};
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Dialects, testing::ValuesIn(samples()),
                         testing::PrintToStringParamName());

TEST_P(Dialects, ReplyIsTheSameStreamedOrWhole) {
  const LoopbackServer server{in_turn({{200, GetParam().whole}, streamed(GetParam().events)})};
  const auto whole = completion_from(*model_at(server));
  EXPECT_EQ(str(whole->getText()), "Done.");
  EXPECT_EQ(whole->getEnding(), Completion::Ending::COMPLETE);
  EXPECT_EQ(whole->getUsage().getInputTokens(), 100);
  EXPECT_EQ(whole->getUsage().getCacheReadTokens(), 60);
  EXPECT_EQ(whole->getUsage().getOutputTokens(), 20);
  EXPECT_EQ(completion_from(*model_at(server)), whole);
}

TEST_P(Dialects, ReasoningIsCountedOnceWhereverItIsShown) {
  for (const auto& [more, billed] :
       {std::pair{R"("total_tokens":620)", 520},
        {R"("total_tokens":120,"reasoning_tokens":15)", 20},
        {R"("total_tokens":135,"reasoning_tokens":15)", 35},
        {R"("total_tokens":7)", 20},
        {R"("completion_tokens_details":{"reasoning_tokens":500})", 520},
        {R"("output_tokens_details":{"thinking_tokens":500})", 520}}) {
    for (const std::string& body : {GetParam().whole, streamed(GetParam().events).body}) {
      const std::string counted =
          replace_all(body, R"(_tokens":20)", fmt::format(R"(_tokens":20,{})", more));
      const auto reply = std::get<Record<Completion>>(GetParam().dialect->read(200, counted));
      EXPECT_EQ(reply->getUsage().getOutputTokens(), billed) << counted;
    }
  }
}

TEST_P(Dialects, RequestHasItsPathKeyAndSettings) {
  setenv("CULTIVAR_API_KEY", "made-up-key-for-tests", 1);
  const LoopbackServer server{in_turn({{200, GetParam().whole}})};
  ask(*model_at(server), {.settings = Record<ModelSettings>::build(
                              [](ModelSettings::Builder set) { set.setReasoningEffort("high"); })});

  const HttpRequest request = server.requests().at(0);
  EXPECT_EQ(request.path, fmt::format("/v1{}", GetParam().dialect->paths[0]));
  EXPECT_THAT(request.headers.at(GetParam().key_header), HasSubstr("made-up-key-for-tests"));
  EXPECT_THAT(request.body,
              AllOf(HasSubstr(GetParam().sent), HasSubstr("You write kernels."), HasSubstr("32000"),
                    HasSubstr(R"("stream":true)"), testing::Not(HasSubstr("temperature"))));
}

TEST_P(Dialects, ReplyThatMetTheCapIsTruncated) {
  const LoopbackServer server{
      in_turn({{200, replace_all(streamed(GetParam().events).body, GetParam().finished,
                                 GetParam().capped)}})};
  EXPECT_EQ(completion_from(*model_at(server))->getEnding(), Completion::Ending::TRUNCATED);
}

TEST_P(Dialects, StreamThatBreaksAfterItsLastWordIsKept) {
  const LoopbackServer server{in_turn({streamed(first_events(3))})};
  EXPECT_EQ(text_from(*model_at(server), priced()), "Done.");
}

TEST_P(Dialects, PaidTryThatIsLostIsNotMadeAgainUnasked) {
  std::vector<std::string> failing = first_events(2);
  failing.push_back(GetParam().failing_event);
  for (const HttpReply& broken :
       {streamed(first_events(2)), streamed(failing), HttpReply{0}, HttpReply{504}}) {
    const LoopbackServer server{in_turn({broken, broken, {200, GetParam().whole}})};
    EXPECT_THROW(ask(*model_at(server), priced()), Unanswered);
    EXPECT_EQ(server.requests().size(), 1);
    EXPECT_EQ(text_from(*model_at(server)), "Done.");
  }
}

TEST_P(Dialects, ErrorBeforeAnyOutputCostsNothingAndIsRetried) {
  const LoopbackServer server{
      in_turn({streamed({GetParam().failing_event}), {200, GetParam().whole}})};
  EXPECT_EQ(text_from(*model_at(server), priced()), "Done.");
}

TEST_P(Dialects, ServerThatWillNotStreamIsAskedPlainly) {
  const LoopbackServer server{[](const HttpRequest& request) {
    const bool streams = request.body.find(R"("stream":true)") != std::string::npos;
    return streams ? HttpReply{400, R"({"error":{"message":"You may not stream."}})"}
                   : HttpReply{200, GetParam().whole};
  }};
  const auto model = model_at(server);
  EXPECT_EQ(text_from(*model) + text_from(*model), "Done.Done.");
  EXPECT_EQ(server.requests().size(), 3);
}

TEST_P(Dialects, ExhaustedCreditIsKnownInEachProvidersWords) {
  for (const HttpReply& reply : std::vector<HttpReply>{
           {429, R"({"error":{"type":"insufficient_quota"}})"},
           {402, R"({"error":{"type":"billing_error"}})"},
           {429, R"({"error":{"details":{"error_code":"enforced_spend_limit_reached"}}})"},
           {400, R"({"error":{"message":"You have reached your usage limits."}})"},
           {429,
            R"({"error":{"details":[{"violations":[{"quotaId":"RequestsPerDayPerModel"}]}]}})"}}) {
    const LoopbackServer server{in_turn({reply})};
    EXPECT_THROW(ask(*model_at(server)), OutOfCredit) << reply.body;
    EXPECT_EQ(server.requests().size(), 1);
  }
}

TEST_P(Dialects, ServersAdviceOnRetryingIsObeyedByEveryCall) {
  const LoopbackServer server{in_turn({{402, "", {"retry-after-ms: 5", "Retry-After: 3600"}},
                                       {400, "", {"x-should-retry: true"}},
                                       {503, "", {"x-should-retry: false"}},
                                       {429, "", {"Retry-After: 3000"}}})};
  const auto model = model_at(server);
  EXPECT_THROW(ask(*model), PermanentlyUnavailable);
  EXPECT_THROW(ask(*model), Unavailable);
  EXPECT_THROW(ask(*model), Unavailable);
  EXPECT_EQ(server.requests().size(), 4);
}

TEST_P(Dialects, DelayInAnErrorsBodyIsObeyed) {
  const LoopbackServer server{
      in_turn({{429, R"([{"error":{"details":[{"retryDelay":"3000s"}]}}])"}})};
  EXPECT_THROW(ask(*model_at(server)), Unavailable);
  EXPECT_EQ(server.requests().size(), 1);
}

TEST(FimAnswer, CountsReasoningThatOnlyTheTotalShows) {
  const ModelAnswer answer = kFim.read(200, R"({"choices": [{"text": "x"}],
      "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 50}})");
  EXPECT_EQ(std::get<Record<Completion>>(answer)->getUsage().getOutputTokens(), 41);
}

TEST(MessagesAnswer, RefusalHasItsCategoryAndExplanation) {
  const std::string stop =
      R"("stop_reason":"refusal","stop_details":{"category":"frontier_llm","explanation":"Why."})";
  for (const std::string& body :
       {R"({"content":[],)" + stop + "}",
        streamed({R"({"type":"message_delta","delta":{)" + stop + "}}"}).body}) {
    const auto reply = std::get<Record<Completion>>(kMessages.read(200, body));
    EXPECT_EQ(reply->getEnding(), Completion::Ending::REFUSED);
    EXPECT_EQ(str(reply->getText()), "the model declined to answer (frontier_llm): Why.");
  }
}

Json request_of(const Dialect& dialect, const Recipient& recipient, const char* effort = "") {
  const auto prompt = Record<Prompt>::build([](Prompt::Builder built) {
    built.setSystem("Shared.");
    built.setUser("Own.");
  });
  const auto settings = Record<ModelSettings>::build(
      [&](ModelSettings::Builder built) { built.setReasoningEffort(effort); });
  return dialect.request({"1", *prompt, *settings}, recipient);
}

TEST(MessagesRequest, AsksForThinkingUnlessTheEffortIsNone) {
  EXPECT_EQ(request_of(kMessages, {"m"})["thinking"]["type"], "adaptive");
  EXPECT_FALSE(request_of(kMessages, {"m"}).contains("output_config"));
  EXPECT_FALSE(request_of(kMessages, {"m"}, "none").contains("thinking"));
  EXPECT_FALSE(request_of(kMessages, {"m"}, "none").contains("output_config"));
}

TEST(CacheBreakpoint, FollowsTheSharedTextForOpenAisModelsThatTakeOne) {
  for (const auto& [dialect, list] : {std::pair{&kChat, "messages"}, {&kResponses, "input"}}) {
    for (const char* model : {"gpt-5.6", "gpt-5.10-small", "gpt-6"}) {
      Json body = request_of(*dialect, {model, true});
      EXPECT_EQ(body["prompt_cache_options"]["mode"], "explicit");
      EXPECT_EQ(body[list][0]["content"][0]["text"], "Shared.");
      EXPECT_EQ(body[list][0]["content"][0]["prompt_cache_breakpoint"]["mode"], "explicit");
      EXPECT_EQ(body[list][1]["content"], "Own.");
      EXPECT_FALSE(body.contains("instructions"));
    }
    for (const Recipient& other : {Recipient{"gpt-5.5", true}, Recipient{"gpt-4o", true},
                                   Recipient{"gpt-", true}, Recipient{"gpt-5.6", false}}) {
      EXPECT_THAT(request_of(*dialect, other).dump(), testing::Not(HasSubstr("explicit")));
    }
  }
}

TEST(CacheBreakpoint, GoesWithItsModeIfItIsRefused) {
  for (const Dialect* dialect : {&kChat, &kResponses}) {
    const Json body = request_of(*dialect, {"gpt-5.6", true});
    Concessions concessions{*dialect};
    ASSERT_TRUE(concessions.make_for(body, R"({"error": {"param": "prompt_cache_options"}})"));
    EXPECT_THAT(concessions.applied_to(body).dump(),
                AllOf(HasSubstr("Shared."), testing::Not(HasSubstr("explicit"))));
  }
}

TEST(ChatStream, EndsWellWithNoFinishReason) {
  const ModelAnswer answer =
      kChat.read(200, streamed({R"({"choices":[{"delta":{"content":"Done."}}]})", "[DONE]"}).body);
  EXPECT_EQ(str(std::get<Record<Completion>>(answer)->getText()), "Done.");
}

TEST_P(Dialects, DamagedStreamNeverThrows) {
  const std::string whole = streamed(GetParam().events).body;
  EXPECT_TRUE(rc::check([&](const std::string& noise) {
    std::string body = whole;
    body.replace(*rc::gen::inRange<std::size_t>(0, whole.size()), *rc::gen::inRange(0, 9), noise);
    GetParam().dialect->read(200, body);
  }));
}

}  // namespace
}  // namespace cultivar
