// Servers that refuse a part of a request.

#include <nlohmann/json.hpp>

#include "protocol/settings.h"
#include "tests/models/asking.h"
#include "tests/models/loopback_server.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

/// Every format finds the reply "Done." in this.
const HttpReply kDone{.body = R"({"choices": [{"message": {"content": "Done."}}],
    "content": [{"type": "text", "text": "Done."}],
    "output": [{"type": "message", "content": "Done."}]})"};

HttpReply invalid(const std::string& message) {
  return {400, Json{{"error", {{"message", message}}}}.dump()};
}

Query with(std::vector<std::string> settings = {}) {
  settings.insert(settings.begin(), "model.max_tokens=64000");
  return {.settings = Record<ModelSettings>{with_overrides({}, settings)->getModel()}};
}

Json last_body(const LoopbackServer& server) { return Json::parse(server.requests().back().body); }

LoopbackServer::Handler refusing(const std::string& field, const std::string& message) {
  return [=](const HttpRequest& request) {
    return Json::parse(request.body).contains(field) ? invalid(message) : kDone;
  };
}

using Concession = WithoutKeys;

TEST_F(Concession, CapMovesToTheFieldThatTheServerNamesAndStaysThere) {
  const LoopbackServer server{
      refusing("max_tokens", "Send 'max_completion_tokens' to model-4096.")};
  const auto model = open_model("openai:m@" + server.url());
  EXPECT_EQ(text_from(*model, with()) + text_from(*model, with()), "Done.Done.");
  EXPECT_EQ(server.requests().size(), 3);
  EXPECT_EQ(last_body(server)["max_completion_tokens"], 64000);
}

TEST_F(Concession, CapIsNeverDroppedAndItsSettingsAreNamed) {
  for (const auto& [provider, message] :
       {std::pair{"openai", "No max_tokens here."}, {"anthropic", "Send max_completion_tokens."}}) {
    const LoopbackServer server{refusing("max_tokens", message)};
    const auto model = open_model(provider + (":m@" + server.url()));
    EXPECT_THAT(message_of<PermanentlyUnavailable>([&] { ask(*model); }),
                HasSubstr("model.max_tokens_field"));
    EXPECT_EQ(server.requests().size(), 1);
  }
}

TEST_F(Concession, CapFallsToTheMaximumThatTheServerNamesAndStaysThere) {
  for (const auto& [provider, field] : {std::pair{"openai", "max_tokens"},
                                        {"anthropic", "max_tokens"},
                                        {"responses", "max_output_tokens"}}) {
    for (const char* message :
         {"max_tokens: 64000 > 8192, the most for small-20241022",
          "<400> max_tokens is in [1, 8192]",
          "max_completion_tokens of 64,000 is over 8,192. Request 9f-12345, id_23456.",
          "maxOutputTokens goes from 1 (inclusive) to 8193 (exclusive)",
          "`max_tokens` is at most `8192`, which is under the `context_window`"}) {
      const LoopbackServer server{in_turn({invalid(message), kDone})};
      const auto model = open_model(provider + (":m@" + server.url()));
      EXPECT_EQ(text_from(*model, with()) + text_from(*model, with()), "Done.Done.") << message;
      EXPECT_EQ(last_body(server)[field], 8192) << message;
      ask(*model, with({"model.max_tokens=50"}));
      EXPECT_EQ(last_body(server)[field], 50);
    }
  }
}

TEST_F(Concession, CapShrinksToFitBesideOnePromptAndOnlyThatOne) {
  constexpr std::size_t kContext = 32768;
  const LoopbackServer server{[&](const HttpRequest& request) {
    const std::size_t cap = Json::parse(request.body)["max_tokens"];
    const std::size_t input = prompt_in(request).size() / 2;
    if (input + cap <= kContext) return kDone;
    return invalid(fmt::format("The context length is {}, under {} in and a max_tokens of {}.",
                               kContext, input, cap));
  }};
  const auto model = open_model("openai:m@" + server.url());
  Query query = with();
  query.user = std::string(40'000, 'a');
  EXPECT_EQ(text_from(*model, query), "Done.");
  EXPECT_GT(last_body(server)["max_tokens"], 9000);
  EXPECT_EQ(text_from(*model, with()), "Done.");
  EXPECT_GT(last_body(server)["max_tokens"], 32000);

  query.user = std::string(100'000, 'a');
  EXPECT_EQ(completion_from(*model, query)->getEnding(), Completion::Ending::REFUSED);
}

TEST_F(Concession, ParameterThatIsRefusedIsLeftOutFromThenOn) {
  for (const auto& [provider, field, message] :
       {std::tuple{"anthropic", "thinking", "This model has no adaptive mode."},
        {"anthropic", "temperature", "`temperature` must be 1 while thinking."},
        {"anthropic", "output_config", "This model takes no effort."},
        {"openai", "temperature", "Unknown: 'temperature'."},
        {"openai", "reasoning_effort", "Unknown: reasoning_effort"},
        {"openai", "stream_options", "Unknown: stream_options"},
        {"responses", "reasoning", "Unknown: 'reasoning.effort'."}}) {
    const LoopbackServer server{refusing(field, message)};
    const auto model = open_model(provider + (":m@" + server.url()));
    const Query query = with({"model.temperature=0.5", "model.reasoning_effort=high"});
    EXPECT_EQ(text_from(*model, query) + text_from(*model, query), "Done.Done.") << field;
    EXPECT_EQ(server.requests().size(), 3) << field;
  }
}

TEST_F(Concession, OneRequestMayNeedMoreThanItHasTries) {
  const LoopbackServer server{in_turn(
      {invalid("Use max_completion_tokens."), invalid("max_completion_tokens is at most 4096"),
       invalid("No temperature."), invalid("No effort."), invalid("No stream."), kDone})};
  ask(*open_model("openai:m@" + server.url()),
      with({"model.temperature=0", "model.reasoning_effort=high"}));
  Json body = last_body(server);
  body.erase("messages");
  EXPECT_EQ(body, (Json{{"model", "m"}, {"max_completion_tokens", 4096}}));
}

TEST_F(Concession, ErrorIsReadInAGatewaysEnvelope) {
  const LoopbackServer server{
      in_turn({{200, R"({"error": {"code": 400, "message": "Upstream failed.",
      "metadata": {"raw": "max_tokens is at most 4096"}}})"},
               kDone})};
  ask(*open_model("openai:m@" + server.url()));
  EXPECT_EQ(last_body(server)["max_tokens"], 4096);
}

TEST_F(Concession, WrongLevelOfEffortOrAnUnrelatedErrorIsAFault) {
  for (const char* message : {"reasoning_effort is low, medium or high", "The upstream said no."}) {
    const LoopbackServer server{in_turn({invalid(message), kDone})};
    EXPECT_THROW(ask(*open_model("openai:m@" + server.url()), with({"model.reasoning_effort=hgh"})),
                 PermanentlyUnavailable);
  }
}

TEST_F(Concession, OneThatDidNotHelpIsForgotten) {
  const HttpReply unrelated = invalid("A thinking block has a bad signature.");
  const LoopbackServer server{in_turn({unrelated, unrelated, kDone})};
  const auto model = open_model("anthropic:m@" + server.url());
  EXPECT_THROW(ask(*model), PermanentlyUnavailable);
  ask(*model);
  EXPECT_EQ(last_body(server)["thinking"]["type"], "adaptive");
}

TEST_F(Concession, ServerThatIsNeverSatisfiedIsGivenUp) {
  const LoopbackServer server{[](const HttpRequest& request) {
    const int cap = Json::parse(request.body)["max_tokens"];
    return invalid(fmt::format("max_tokens is at most {}", cap - 1));
  }};
  EXPECT_THROW(ask(*open_model("openai:m@" + server.url())), PermanentlyUnavailable);
  EXPECT_LT(server.requests().size(), 20);
}

}  // namespace
}  // namespace cultivar
