#include <gmock/gmock.h>

#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using LargeReply = Product;

TEST_F(LargeReply, IsRefusedOnceAndPaidForAndTheSearchGoesOn) {
  const std::string padding = "// " + std::string(31 << 20, 'x') + "\n";
  const auto reply_with = [](const std::string& code) {
    return chat_completion("IDEA: Nap less.\n```cpp\n" + code + "```");
  };
  const auto replies =
      in_turn({reply_with(padding + napping_kernel("0")), reply_with(napping_kernel("0"))});
  const LoopbackServer server{[&](const HttpRequest& request) {
    return request.method == "GET" ? HttpReply{} : replies(request);
  }};
  write("task/start.cpp", napping_kernel("4000"));
  const Ended run = cultivar({"run", "task", "--json", "--model", "openai:sim@" + server.url(),
                              "--candidates", "3", "--set", "model.prices=openai:sim=0/1000000",
                              "--set", "search.islands=1", "--set", "search.infill_rate=0"});

  ASSERT_EQ(run.code, 0) << run.err;
  const std::vector<Json> attempts = cultivar({"attempts", "--json"}).lines();
  ASSERT_EQ(attempts.size(), 2);
  EXPECT_THAT(attempts[0].dump(), testing::HasSubstr("over the limit of 4 MiB"));
  EXPECT_EQ(std::ranges::count(server.requests(), "POST", &HttpRequest::method), 2);
  EXPECT_EQ(run.json().at("usd"), 40);
}

}  // namespace
}  // namespace cultivar
