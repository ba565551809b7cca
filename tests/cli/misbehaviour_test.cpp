#include <fmt/core.h>
#include <gmock/gmock.h>

#include <thread>

#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

/// At a dollar for each output token. A whole reply has 20, and no reply may have over 50.
constexpr double kWholeUsd = 20;
constexpr double kMostUsd = 50;

struct Misdeed {
  HttpReply reply;
  double billed = 0;
  Seconds delay{};
};

std::vector<Misdeed> misdeeds() {
  const std::string piece = "data: {\"choices\": [{\"delta\": {\"content\": \"IDEA\"}}]}\n\n";
  return {
      {{429, R"({"error": {"code": "rate_limit_exceeded"}})", {"retry-after-ms: 10"}}},
      {{429, R"([{"error": {"details": [{"retryDelay": "0.01s"}]}}])"}},
      {{402, R"({"error": {"code": 402}})", {"Retry-After: 0"}}},
      {{429, R"({"error": {"type": "insufficient_quota"}})"}},
      {{400, R"({"error": "try again"})", {"x-should-retry: true"}}},
      {{400, R"({"error": {"type": "exceed_context_size_error"}})"}},
      {{408}},
      {{503, "<html>Loading</html>"}},
      {{529, R"({"error": {"type": "overloaded_error"}})"}},
      {{200, R"({"error": {"code": 502, "message": "upstream"}})"}},
      {{200, ": keep-alive\n\ndata: {\"error\": {\"code\": 500}}\n\n"}},
      {{0}, kMostUsd},
      {{504}, kMostUsd},
      {{200, piece}, kMostUsd},
      {{200, piece + "data: {\"error\": {\"code\": 500}}\n\n"}, kMostUsd},
      {{200, piece + "data: [DONE]\n\n"}, kMostUsd},
      {{200, R"({"choices": [{"message": {"content": null}, "finish_reason": "length"}]})"},
       kMostUsd},
      {chat_completion("too late"), kMostUsd, Seconds{6}},
  };
}

using Misbehaviour = Product;

TEST_F(Misbehaviour, OfAServerNeverHangsASearchLosesAReplyOrOverspends) {
  const std::vector<Misdeed> script = misdeeds();
  std::mutex mutex;
  std::size_t turn = 0;
  int whole = 0;
  double billed = 0;
  const LoopbackServer server{[&](const HttpRequest& request) {
    if (request.method == "GET") return HttpReply{};
    std::unique_lock lock{mutex};
    const std::size_t mine = turn++;
    const Misdeed deed =
        mine % 2 == 1 && mine / 2 < script.size()
            ? script[mine / 2]
            : Misdeed{chat_completion(fmt::format("IDEA: Whole {}.", ++whole)), kWholeUsd};
    billed += deed.billed;
    lock.unlock();
    std::this_thread::sleep_for(deed.delay);
    return deed.reply;
  }};
  const Ended run = cultivar({"run", "task", "--json", "--model", "openai:sim@" + server.url(),
                              "--usd", "800", "--set", "model.prices=openai:sim=0/1000000", "--set",
                              "model.max_tokens=50", "--set", "model.timeout_seconds=5", "--set",
                              "search.islands=1", "--set", "search.useless_replies=0"});

  ASSERT_THAT(run.json().at("reason").get<std::string>(), testing::HasSubstr("dollar budget"))
      << run.err;
  EXPECT_GT(turn, 2 * script.size());
  EXPECT_LE(billed, run.json().at("usd"));
  EXPECT_LE(run.json().at("usd"), 800);
  const std::vector<Json> attempts = cultivar({"attempts", "--json"}).lines();
  EXPECT_EQ(std::ranges::count_if(attempts,
                                  [](const Json& each) {
                                    return each.at("idea").get<std::string>().starts_with("Whole");
                                  }),
            whole);
}

}  // namespace
}  // namespace cultivar
