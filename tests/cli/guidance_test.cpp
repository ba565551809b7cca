// Tools, skills, steering and training data, through the real programs.

#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string wrong_kernel() { return replace_all(napping_kernel("0"), "gain * x", "gain + x"); }

HttpReply reply(const std::string& idea, const std::string& kernel) {
  return chat_completion("IDEA: " + idea + "\n```cpp\n" + kernel + "```");
}

HttpReply tool_call(const std::string& code) {
  const Json arguments{{"idea", "Do not nap."}, {"skill", "wakefulness"}, {"code", code}};
  const Json call{{"id", "c"},
                  {"function", {{"name", "check_kernel"}, {"arguments", arguments.dump()}}}};
  Json body;
  body["choices"][0]["message"]["tool_calls"][0] = call;
  return {.body = body.dump()};
}

class Guidance : public Product {
 protected:
  Guidance() { write("task/start.cpp", napping_kernel("4000")); }

  /// A search of one island, whose model gives these replies in turn.
  Ended search(std::vector<HttpReply> replies, const Arguments& more = {}) {
    const std::size_t candidates = replies.size() + 1;
    replies.insert(replies.begin(), HttpReply{});
    model_.emplace(in_turn(replies));
    Arguments command{"run",
                      "task",
                      "--json",
                      "--model",
                      "openai:sim@" + model_->url(),
                      "--candidates",
                      std::to_string(candidates),
                      "--set",
                      "search.islands=1",
                      "--set",
                      "search.crossover_rate=0",
                      "--set",
                      "judge.sanitize=false"};
    command.insert(command.end(), more.begin(), more.end());
    return cultivar(command);
  }

  std::vector<Json> rows(const std::string& file) {
    return Ended{.out = read_file(path(file))}.lines();
  }

  std::optional<LoopbackServer> model_;
};

TEST_F(Guidance, AgentFixesItsKernelByToolCallsAndShowSaysWhichSkillAndWhy) {
  write("mine/wakefulness.md",
        "---\nintent: Stay awake.\nwhen: usleep\nstrategy: vectorisation\n---\nDrop the nap.");
  const Ended run =
      search({tool_call("int broken("), tool_call(wrong_kernel()),
              tool_call("<<<<<<< SEARCH\ngain + x\n=======\ngain * x\n>>>>>>> REPLACE")},
             {"--set", "search.tool_turns=3", "--set", "skills.built_in=false", "--set",
              "skills.folders=mine"});
  ASSERT_EQ(run.json().at("champion").at("id"), 3) << run.err;

  const Json messages = Json::parse(model_->requests().back().body).at("messages");
  ASSERT_EQ(messages.size(), 6);
  EXPECT_THAT(messages[1].at("content").get<std::string>(),
              AllOf(HasSubstr("Drop the nap."), HasSubstr("call `check_kernel`")));
  EXPECT_THAT(messages[3].at("content").get<std::string>(), HasSubstr("no_code"));
  EXPECT_THAT(messages[5].at("content").get<std::string>(), HasSubstr("but should be"));
  EXPECT_THAT(cultivar({"show", "3"}).out,
              AllOf(HasSubstr("wakefulness"), HasSubstr("the island's strategy"),
                    HasSubstr("a confirmed new best")));
  EXPECT_EQ(cultivar({"attempts", "--json"}).json().at("calls"), 3);
  EXPECT_THAT(cultivar({"show", "1", "--attempt"}).out, HasSubstr("int broken("));
}

TEST_F(Guidance, ResumedSearchKeepsItsOwnSkills) {
  write("mine/wakefulness.md", "---\nintent: Stay awake.\nwhen: usleep\n---\nDrop the nap.");
  const HttpReply slower = reply("Nap longer.", napping_kernel("9000"));
  ASSERT_EQ(search({slower}, {"--set=skills.built_in=false", "--set=skills.folders=mine"}).code, 0);
  write("mine/vigil.md", "---\nintent: Keep watch.\nwhen: usleep\n---\nNever doze.");
  ASSERT_EQ(search({reply("Do not nap.", napping_kernel("0"))}, {"--candidates=3"}).code, 0);
  EXPECT_THAT(model_->requests().back().body, HasSubstr("Never doze."));

  fs::remove_all(path("mine"));
  EXPECT_THAT(search({slower}).err, AllOf(HasSubstr(path("mine")), HasSubstr("The search keeps")));
}

TEST_F(Guidance, OneSearchLeavesExamplesASkillAndAnHeir) {
  ASSERT_EQ(search({reply("Nap longer.", napping_kernel("9000")),
                    reply("Never nap.", wrong_kernel()), reply("Fix.", napping_kernel("0"))},
                   {"--set", "skills.offered=0", "--set", "search.seed=3"})
                .code,
            0);

  ASSERT_EQ(cultivar({"dataset", "--output", "data"}).code, 0);
  const auto said = [](const Json& turns) { return turns.back().at("content").get<std::string>(); };
  ASSERT_EQ(rows("data/sft.jsonl").size(), 1);
  EXPECT_THAT(said(rows("data/sft.jsonl")[0].at("completion")),
              AllOf(HasSubstr("IDEA: Never nap."), HasSubstr("gain * x")));
  EXPECT_THAT(said(rows("data/preference.jsonl").at(0).at("rejected")), HasSubstr("kNap = 9000"));
  EXPECT_EQ(rows("data/infill.jsonl").at(0).at("middle"), "constexpr int kNap = 0;\n");
  EXPECT_THAT(said(rows("data/repair.jsonl").at(0).at("prompt")),
              AllOf(HasSubstr("gain + x"), HasSubstr("but should be")));
  EXPECT_THAT(cultivar({"dataset", "--output", "data", "--min-speedup", "1000000"}).err,
              HasSubstr("nothing was written"));
  EXPECT_EQ(rows("data/sft.jsonl").size(), 1);

  const std::string own = "--set=skills.learned=cultivar-run/learned";
  const std::string name = cultivar({"skills", "--learned", "--json", own}).json().at("name");
  EXPECT_THAT(
      cultivar({"skills", "show", name, own}).out,
      AllOf(HasSubstr("+constexpr int kNap = 0;"), testing::ContainsRegex("unless:.*kNap = 0;")));
  ASSERT_EQ(cultivar({"skills", "export", "out", "--from", "cultivar-run"}).code, 0);
  EXPECT_TRUE(fs::exists(path("out/" + name + ".md")));

  write("task/workload.jsonl",
        R"({"uuid": "w", "axes": {"n": 77}, "inputs": {"gain": {"type": "scalar", "value": 2}}})");
  const Ended heir = cultivar(
      {"run", "task", "--dir", "heir", "--from", "cultivar-run", "--set", "judge.sanitize=false"});
  EXPECT_THAT(heir.err, HasSubstr("1 kernel and 2 conclusions come from cultivar-run"));
  EXPECT_THAT(read_file(path("heir/best/scale.cpp")), HasSubstr("kNap = 0;"));
  EXPECT_THAT(cultivar({"run", "task", "--from", "./cultivar-run"}).err,
              HasSubstr("this run's own folder"));
  EXPECT_THAT(cultivar({"run", "task", "--from", "nowhere"}).err, HasSubstr("give --from"));

  ASSERT_EQ(cultivar({"steer", "ban", "4"}).code, 0);
  EXPECT_THAT(cultivar({"steer", "focus", "4"}).err, HasSubstr("#4 is banned"));
  EXPECT_EQ(cultivar({"skills", "--learned", own}).out, "");
  EXPECT_THAT(cultivar({"steer", "ban", "1"}).err, HasSubstr("leaves no champion"));
}

TEST_F(Guidance, SteeringReachesALiveRunAndOneAtRest) {
  const LoopbackServer model{[](const HttpRequest&) {
    std::this_thread::sleep_for(Seconds{0.2});
    return chat_completion("I would rather not.");
  }};
  const auto run = start({"run", "task", "--model", "openai:sim@" + model.url(), "--set",
                          "search.islands=1", "--set", "judge.sanitize=false"});
  run->await_line("the champion is #1");
  write("fast.cpp", napping_kernel("0"));
  ASSERT_EQ(cultivar({"steer", "note", "Mind the $tail."}).code, 0);
  ASSERT_EQ(cultivar({"steer", "add", "fast.cpp"}).code, 0);
  EXPECT_THAT(cultivar({"steer", "add", "fast.cpp"}).err, HasSubstr("already has fast.cpp, as #2"));
  run->await_line("the champion is #2");
  EXPECT_TRUE(eventually(
      [&] { return model.requests().back().body.find("Mind the $tail.") != std::string::npos; }));
  run->signal(SIGINT);
  run->wait();

  EXPECT_EQ(cultivar({"steer", "ban", "2", "--json"}).json().at("banned"), Json::array({2}));
  EXPECT_THAT(read_file(path("cultivar-run/best/scale.cpp")), HasSubstr("kNap = 4000;"));
  EXPECT_THAT(cultivar({"steer", "focuss", "2"}).err, HasSubstr("did you mean 'focus'?"));
  EXPECT_EQ(cultivar({"steer", "close", "one"}).code, 2);
}

TEST_F(Guidance, SkillLearnedFromAnExpertIsOfferedToASearchThatNamesIt) {
  write("expert.cpp", napping_kernel("0"));
  const LoopbackServer teacher{[](const HttpRequest& request) {
    if (request.method == "GET") return HttpReply{};
    const std::string prompt = prompt_in(request);
    const auto has = [&](const char* words) { return prompt.find(words) != std::string::npos; };
    if (has("taking it apart"))
      return has("kNap = 0;") ? reply("The pause.", napping_kernel("5000"))
                              : chat_completion("None is left.");
    if (has("the plainest")) return reply("Plain.", napping_kernel("20000"));
    if (has("Apply the skill")) return reply("Applied.", napping_kernel("1"));
    return chat_completion(
        "<skill>\nNAME: No naps\nINTENT: Stay awake.\nMETHOD: Set the pause to "
        "zero.\n</skill>\n```cpp\n" +
        napping_kernel("0") + "```");
  }};
  const Ended learned = cultivar({"skills", "learn", "task", "expert.cpp", "--dir", "lessons",
                                  "--json", "--model", "openai:sim@" + teacher.url()});
  ASSERT_EQ(learned.lines().size(), 1) << learned.err;
  EXPECT_EQ(learned.json().at("verified").size(), 1);
  EXPECT_THAT(learned.err, HasSubstr("--set skills.folders=lessons/learned/scale"));

  search({chat_completion("no")}, {"--set", "skills.folders=lessons/learned/scale"});
  EXPECT_THAT(prompt_in(model_->requests().back()), HasSubstr("Set the pause to zero."));
}

TEST_F(Guidance, RewardGrowsWithHowFarAKernelGets) {
  write("task/workload.jsonl",
        R"({"uuid": "a", "axes": {"n": 100}, "inputs": {"gain": {"type": "scalar", "value": 2}}}
{"uuid": "b", "axes": {"n": 1000}, "inputs": {"gain": {"type": "scalar", "value": 2}}})");
  double last = -1;
  for (const std::string& kernel :
       {std::string{"int broken("},
        replace_all(napping_kernel("0"), "if (kNap > 0) usleep(kNap)", "_exit(1)"), wrong_kernel(),
        replace_all(napping_kernel("0"), "i < n", "i < n && i < 100"), napping_kernel("3000"),
        napping_kernel("0")}) {
    write("kernel.cpp", kernel);
    const double reward =
        cultivar({"check", "task", "kernel.cpp", "--json", "--set", "judge.sanitize=false"})
            .json()
            .at("reward");
    EXPECT_GT(reward, last) << kernel;
    last = reward;
  }
  EXPECT_LT(last, 1);
}

}  // namespace
}  // namespace cultivar
