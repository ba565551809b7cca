#include "support/installation.h"
#include "tests/cli/sessions/scripted.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class InstrumentTools : public Scripted {};

HttpReply call_of(const char* tool, const Json& arguments) {
  Json body;
  body["choices"][0]["message"]["tool_calls"][0] = {
      {"id", "c"}, {"function", {{"name", tool}, {"arguments", arguments.dump()}}}};
  return {.body = body.dump()};
}

TEST_F(InstrumentTools, ModelUsesEachAndThenAnswersWithTheKernelThatItSwept) {
  const Json swept{{"idea", "Tune the nap."}, {"code", napping_kernel("9000 0")}};
  const LoopbackServer model{
      in_turn({{},
               call_of("build_kernel", {{"code", "extern \"C\" void run() { oops; }"}}),
               call_of("disassemble_kernel", {{"code", ""}, {"part", "1"}}),
               call_of("profile_kernel", {{"code", ""}}),
               call_of("sweep_knobs", swept),
               call_of("check_kernel", swept),
               chat_completion("No more.")})};
  const Ended run = cultivar(search("openai:sim@" + model.url(),
                                    {"--set=search.tool_turns=5", "--set=search.infill_rate=0",
                                     "--set=search.useless_replies=1"}));
  ASSERT_EQ(run.code, 0) << run.err;

  const Json request = Json::parse(model.requests().at(5).body);
  EXPECT_EQ(request.at("tools").size(), 5);
  const auto result = [&](int turn) {
    return text_of(request.at("messages").at(1 + (2 * turn)).at("content"));
  };
  EXPECT_THAT(result(0), HasSubstr("5 tool calls in all"));
  EXPECT_THAT(result(1), AllOf(HasSubstr("compile_error"), HasSubstr("oops")));
  EXPECT_THAT(result(2), HasSubstr("usleep"));
  EXPECT_THAT(result(3), AllOf(HasSubstr("as #1"), HasSubstr("Its profile")));
  EXPECT_THAT(result(4), HasSubstr("| kNap=0 |"));
  const Json attempt = first_attempt();
  EXPECT_EQ(attempt.at("child"), 2);
  EXPECT_EQ(attempt.at("kind"), "win");
  EXPECT_EQ(run.json().at("evaluated"), 3);
}

TEST_F(InstrumentTools, McpGivesThemInPartsThatClientsAccept) {
  const auto run = start(search("mcp", {"--candidates=4", "--set=search.infill_rate=0"}));
  run->await_line("the champion is #1");
  const std::string bulky = replace_all(napping_kernel("0"), "if (kNap > 0)",
                                        R"(asm(".rept 4000\nnop\n.endr"); if (kNap > 0))");
  std::string calls;
  for (const auto& [tool, arguments] : std::vector<std::pair<const char*, Json>>{
           {"take_job", Json::object()},
           {"build_kernel", Json::object()},
           {"disassemble_kernel", {{"code", bulky}}},
           {"disassemble_kernel", {{"code", bulky}, {"part", 2}}},
           {"disassemble_kernel", {{"code", bulky}, {"part", 99}}},
           {"sweep_knobs", {{"code", napping_kernel("9000 0")}}},
           {"profile_kernel", Json::object()}}) {
    calls += Json{{"jsonrpc", "2.0"},
                  {"id", 1},
                  {"method", "tools/call"},
                  {"params", {{"name", tool}, {"arguments", arguments}}}}
                 .dump() +
             "\n";
  }
  write("calls", calls);
  Command server{.arguments = {"/bin/sh", "-c", R"("$0" mcp <calls >answers)",
                               installation_root() / "bin/cultivar"},
                 .environment = inherited({"PATH"}),
                 .folder = path("")};
  server.environment.push_back("HOME=" + path("").string());
  ASSERT_TRUE(run_command(server, Seconds{400}).ok());

  std::vector<std::string> answers;
  for (const Json& answer : Ended{.out = read_file(path("answers"))}.lines())
    answers.push_back(answer.at("result").at("content").at(0).at("text"));
  EXPECT_THAT(answers, testing::Each(testing::SizeIs(testing::Lt(24'100))));
  EXPECT_THAT(answers, testing::ElementsAre(HasSubstr("kNap = 8000"), HasSubstr("It builds"),
                                            HasSubstr("disassemble_kernel with part 2"),
                                            HasSubstr("[Part 2 of"), HasSubstr("no later one"),
                                            HasSubstr("| kNap=0 |"), HasSubstr("Its profile")));
}

}  // namespace
}  // namespace cultivar
