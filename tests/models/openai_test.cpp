#include <rapidcheck.h>

#include <atomic>
#include <future>
#include <latch>

#include "models/providers/chat.h"
#include "support/http.h"
#include "tests/models/asking.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;
using Ending = Completion::Ending;

using OpenAi = WithoutKeys;

constexpr const char* kKey = "made-up-key-for-tests";

std::unique_ptr<Model> model_at(const LoopbackServer& server) {
  return open_model(fmt::format("openai:org/big@{}/v1", server.url()));
}

HttpReply error(int status, const std::string& code, const std::string& message = "No.") {
  return {status, fmt::format(R"({{"error":{{"code":"{}","message":"{}"}}}})", code, message)};
}

Query within(double seconds) {
  return {.settings = Record<ModelSettings>::build(
              [&](ModelSettings::Builder settings) { settings.setTimeoutSeconds(seconds); })};
}

/// "permanent: ..." or "passing: ...", by what is thrown.
std::string failure_of(const LoopbackServer& server, const Query& question = {}) {
  try {
    ask(*model_at(server), question);
  } catch (const PermanentlyUnavailable& failure) {
    return fmt::format("permanent: {}", failure.what());
  } catch (const Unavailable& failure) {
    return fmt::format("passing: {}", failure.what());
  }
  return "answered";
}

Record<Completion> completion_for(const HttpReply& reply) {
  return std::get<Record<Completion>>(read_chat_answer(reply.status, reply.body));
}

ModelFailure::Kind failure_for(const HttpReply& reply) {
  return std::get<ModelFailure>(read_chat_answer(reply.status, reply.body)).kind;
}

TEST_F(OpenAi, SendsThePromptAndReturnsTextAndUsage) {
  const LoopbackServer server{in_turn({chat_completion("Done.")})};
  const auto completion = completion_from(*model_at(server));
  EXPECT_EQ(str(completion->getText()), "Done.");
  EXPECT_EQ(completion->getEnding(), Ending::COMPLETE);
  EXPECT_EQ(completion->getUsage().getInputTokens(), 100);
  EXPECT_EQ(completion->getUsage().getOutputTokens(), 20);

  const HttpRequest request = server.requests().at(0);
  EXPECT_EQ(request.method + " " + request.path, "POST /v1/chat/completions");
  EXPECT_EQ(request.headers.at("content-type"), "application/json");
  EXPECT_EQ(request.body,
            R"({"max_tokens":32000,"messages":[{"content":"You write kernels.","role":"system"},)"
            R"({"content":"Make it fast.","role":"user"}],"model":"org/big",)"
            R"("stream":true,"stream_options":{"include_usage":true}})");
}

TEST_F(OpenAi, SendsTheParametersThatTheUserSet) {
  const LoopbackServer server{in_turn({chat_completion("")})};
  ask(*model_at(server), {.settings = Record<ModelSettings>::build([](ModelSettings::Builder set) {
                            set.setMaxTokensField("max_completion_tokens");
                            set.setTemperature(0);
                            set.setReasoningEffort("high");
                          })});
  EXPECT_THAT(server.requests().at(0).body,
              AllOf(HasSubstr(R"("max_completion_tokens":32000)"), Not(HasSubstr("max_tokens")),
                    HasSubstr(R"("temperature":0.0)"), HasSubstr(R"("reasoning_effort":"high")")));
}

TEST_F(OpenAi, InvalidUtf8InAPromptIsReplaced) {
  const LoopbackServer server{
      [](const HttpRequest& request) { return chat_completion(prompt_in(request)); }};
  EXPECT_THAT(text_from(*model_at(server), {.user = "a\xff!"}), HasSubstr("a\uFFFD!"));
}

TEST_F(OpenAi, OtherHostsGetOnlyTheKeyMeantForThem) {
  const LoopbackServer server{in_turn({chat_completion("")})};
  setenv("OPENAI_API_KEY", "for-openai", 1);
  ask(*model_at(server));
  setenv("CULTIVAR_API_KEY", kKey, 1);
  ask(*model_at(server));
  EXPECT_FALSE(server.requests().at(0).headers.contains("authorization"));
  EXPECT_EQ(server.requests().at(1).headers.at("authorization"), fmt::format("Bearer {}", kKey));
}

TEST_F(OpenAi, NoMessageHoldsTheKey) {
  setenv("CULTIVAR_API_KEY", kKey, 1);
  const LoopbackServer server{
      in_turn({error(401, "invalid_api_key", fmt::format("Bad: {}", kKey))})};
  EXPECT_THAT(failure_of(server), AllOf(HasSubstr("Bad: [key]"), HasSubstr("CULTIVAR_API_KEY")));
}

TEST_F(OpenAi, FollowsNoRedirectAndUsesNoProxyForLoopback) {
  const LoopbackServer elsewhere{in_turn({chat_completion("")})};
  const LoopbackServer server{in_turn({{307, "", {"Location: " + elsewhere.url()}}})};
  setenv("http_proxy", elsewhere.url().c_str(), 1);
  unsetenv("no_proxy");
  unsetenv("NO_PROXY");
  EXPECT_THAT(failure_of(server), StartsWith("permanent"));
  unsetenv("http_proxy");
  EXPECT_TRUE(elsewhere.requests().empty());
}

TEST_F(OpenAi, RetriesPassingFailures) {
  const LoopbackServer server{in_turn({{0}, {502, "<html>"}, chat_completion("Done.")})};
  EXPECT_EQ(text_from(*model_at(server)), "Done.");
}

TEST_F(OpenAi, GivesUpAfterAFewTries) {
  const LoopbackServer server{in_turn({{429, "Slow down.", {"Retry-After: 1"}}})};
  EXPECT_THAT(failure_of(server), AllOf(StartsWith("passing"), HasSubstr("429: Slow down.")));
  EXPECT_EQ(server.requests().size(), 4);
}

TEST_F(OpenAi, DoesNotRetrySoonerThanItIsToldTo) {
  const LoopbackServer server{in_turn({{429, "", {"Retry-After: 3600"}}, chat_completion("")})};
  EXPECT_THAT(failure_of(server, within(60)), StartsWith("passing"));
  EXPECT_EQ(server.requests().size(), 1);
}

TEST_F(OpenAi, PermanentFailuresAreNotRetried) {
  for (const HttpReply& reply :
       {error(400, "unsupported_parameter"), error(401, ""), error(403, ""), error(404, "")}) {
    const LoopbackServer server{in_turn({reply})};
    EXPECT_THAT(failure_of(server),
                AllOf(StartsWith("permanent"), HasSubstr(server.url()), HasSubstr("No.")));
    EXPECT_EQ(server.requests().size(), 1);
  }
}

TEST_F(OpenAi, SilentServerMeetsTheDeadline) {
  std::latch finished{1};
  const LoopbackServer server{[&](const HttpRequest&) {
    finished.wait();
    return HttpReply{0};
  }};
  EXPECT_THAT(failure_of(server, within(0.2)),
              AllOf(StartsWith("passing"), HasSubstr("timeout_seconds")));
  finished.count_down();
}

/// A stream that takes at least three seconds.
HttpReply slow_stream() {
  HttpReply reply{.pause = Seconds{0.02}};
  for (int i = 0; i < 150; ++i) reply.body += ": keep-alive\n";
  reply.body += R"(data: {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]})";
  return reply;
}

TEST_F(OpenAi, StreamMayOutlastTheTimeoutWhileItIsNeverSilent) {
  const LoopbackServer server{in_turn({slow_stream()})};
  EXPECT_EQ(text_from(*model_at(server), within(2.5)), "Done.");
}

TEST_F(OpenAi, StreamThatIsNeverSilentStillHasABound) {
  const LoopbackServer server{in_turn({slow_stream()})};
  const HttpCall call{
      .url = server.url(), .body = "{}", .timeout = Seconds{1}, .longest_silence = Seconds{600}};
  EXPECT_THAT(send_http(call, {}).broken, HasSubstr("timed out"));
}

TEST_F(OpenAi, StopEndsARequestInFlight) {
  std::stop_source stop;
  std::latch finished{1};
  const LoopbackServer server{[&](const HttpRequest&) {
    stop.request_stop();
    finished.wait();
    return HttpReply{0};
  }};
  EXPECT_THAT(failure_of(server, {.stop = stop.get_token()}), HasSubstr("stopped"));
  finished.count_down();
}

TEST_F(OpenAi, HugeAnswerIsRefusedOnceAndIsNotFree) {
  const LoopbackServer server{in_turn({{200, std::string(65 << 20, ' ')}})};
  const auto completion = completion_from(*model_at(server));
  EXPECT_EQ(completion->getEnding(), Ending::REFUSED);
  EXPECT_THAT(str(completion->getText()), HasSubstr("over the limit"));
  EXPECT_GT(completion->getUsage().getOutputTokens(), 0);
  EXPECT_EQ(server.requests().size(), 1);
}

TEST_F(OpenAi, ManyThreadsAskAtOnce) {
  constexpr int kThreads = 8;
  std::latch all_here{kThreads};
  const LoopbackServer server{[&](const HttpRequest& request) {
    all_here.arrive_and_wait();
    return chat_completion(prompt_in(request));
  }};
  const auto model = model_at(server);
  std::vector<std::future<std::string>> texts(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    texts[i] = std::async(std::launch::async,
                          [&, i] { return text_from(*model, {.user = std::to_string(i)}); });
  }
  for (int i = 0; i < kThreads; ++i) EXPECT_THAT(texts[i].get(), HasSubstr(std::to_string(i)));
}

TEST_F(OpenAi, ProbeFailsOnlyForNoAnswerOrABadKey) {
  const LoopbackServer server{in_turn({{404}, {500}, {401}, {0}})};
  const auto probe = [&] { model_at(server)->probe(); };
  EXPECT_NO_THROW(probe());
  EXPECT_NO_THROW(probe());
  EXPECT_THAT(probe, ThrowsMessage<PermanentlyUnavailable>(HasSubstr("CULTIVAR_API_KEY")));
  EXPECT_THAT(
      probe, ThrowsMessage<Unavailable>(AllOf(HasSubstr("cannot reach"), HasSubstr(server.url()))));
  EXPECT_EQ(server.requests().at(0).method + " " + server.requests().at(0).path, "GET /v1/models");
}

TEST(ChatAnswer, ContentMayBeNullOrParts) {
  const auto content = [](const std::string& json) {
    return str(
        completion_for({200, R"({"choices":[{"message":{"content":)" + json + "}}]}"})->getText());
  };
  EXPECT_EQ(content("null"), "");
  EXPECT_EQ(content(R"([{"type":"thinking","text":"Hm."},{"type":"text","text":"a"},)"
                    R"({"type":"text","text":"b"}])"),
            "ab");
}

TEST(ChatAnswer, ReplyThatHitTheCapIsTruncated) {
  EXPECT_EQ(completion_for(chat_completion("Half", "length"))->getEnding(), Ending::TRUNCATED);
}

TEST(ChatAnswer, ReplyOverTheSizeLimitBecomesARefusalWithItsUsage) {
  const auto large = completion_for(chat_completion(std::string(kMostReplyBytes / 2, 'a')));
  EXPECT_EQ(within_size_limit(large), large);
  const auto refusal =
      within_size_limit(completion_for(chat_completion(std::string(kMostReplyBytes, 'a'))));
  EXPECT_EQ(refusal->getEnding(), Ending::REFUSED);
  EXPECT_THAT(str(refusal->getText()), HasSubstr("4 MiB"));
  EXPECT_EQ(refusal->getUsage().getInputTokens(), 100);
  EXPECT_EQ(refusal->getUsage().getOutputTokens(), 20);
}

TEST(ChatAnswer, FaultOfOnePromptIsARefusal) {
  for (const HttpReply& reply :
       {error(400, "context_length_exceeded"), error(400, "content_filter"),
        chat_completion("", "content_filter"),
        HttpReply{400, R"({"object":"error","message":"The maximum context length is 8."})"},
        HttpReply{200, R"({"choices":[{"message":{"content":null,"refusal":"No."}}]})"}}) {
    const auto completion = completion_for(reply);
    EXPECT_EQ(completion->getEnding(), Ending::REFUSED) << reply.body;
    EXPECT_NE(str(completion->getText()), "");
  }
}

TEST(ChatAnswer, ErrorIsFoundInAnyEnvelope) {
  using enum ModelFailure::Kind;
  EXPECT_EQ(failure_for({200, R"({"error":{"code":402,"message":"Pay."}})"}), no_credit);
  EXPECT_EQ(failure_for({200, R"({"choices":[{"message":{},"error":{"code":502}}]})"}), passing);
  EXPECT_EQ(failure_for({429, R"([{"error":{"type":"insufficient_quota"}}])"}), no_credit);
  EXPECT_EQ(failure_for({404, R"({"error":"no such model"})"}), not_found);
  EXPECT_EQ(failure_for({200, R"({"choices":[]})"}), passing);
  EXPECT_EQ(failure_for({200, "<html>"}), passing);
  EXPECT_EQ(failure_for({500, std::string(100'000, '[') + std::string(100'000, ']')}), passing);
}

TEST(ChatAnswer, DamagedBodyNeverThrows) {
  const std::string whole = chat_completion("Done.").body;
  EXPECT_TRUE(rc::check([&](const std::string& noise) {
    std::string body = whole;
    body.replace(*rc::gen::inRange<std::size_t>(0, whole.size()), *rc::gen::inRange(0, 9), noise);
    read_chat_answer(*rc::gen::element(200, 400, 500), body);
  }));
}

}  // namespace
}  // namespace cultivar
