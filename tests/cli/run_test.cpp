#include <gmock/gmock.h>

#include <atomic>
#include <csignal>

#include "support/installation.h"
#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Runs : public Product {};

TEST_F(Runs, NewTaskRunsAsItStands) {
  ASSERT_EQ(cultivar({"init", "my task", "--target", "cpu"}).code, 0);
  const Json task = cultivar({"task", "my task", "--json"}).json();
  EXPECT_THAT(task.at("signature").get<std::string>(), HasSubstr("extern \"C\" void run("));
  EXPECT_FALSE(task.at("workloads").empty());
  EXPECT_TRUE(task.at("warnings").empty());

  const Ended run = cultivar({"run", "my task", "--candidates", "3"});
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("95% interval"), HasSubstr("3 variants"), HasSubstr("only knobs")));
}

TEST_F(Runs, CpuExamplesPassTheirOwnChecks) {
  for (const char* name : {"examples/cpu-matmul", "examples/cpu-layernorm"}) {
    const Ended check =
        cultivar({"check", fs::absolute(name), fs::absolute(name) / "start.cpp", "--json"});
    EXPECT_EQ(check.code, 0) << check.err;
    EXPECT_GT(check.json().at("latency_us"), 0);
    EXPECT_EQ(check.json().at("workloads").size(), 3);
  }
}

TEST_F(Runs, InterruptedRunResumesEvenFromAMovedFolder) {
  write("task/start.cpp", napping_kernel("9000 8000 7000 6000 5000 4000 3000 2000 1000 500 400 0"));
  const auto first = start({"run", "task", "--json", "--set", "worker.builders=1"});
  first->await_line("the champion is #1");
  EXPECT_EQ(cultivar({"run", "task"}).code, 2);
  first->signal(SIGINT);
  const Ended stopped = first->wait();
  EXPECT_EQ(stopped.code, 0);
  EXPECT_EQ(stopped.json().at("state"), "stopped");
  EXPECT_EQ(cultivar({"status", "--json"}).json().at("evaluated"), stopped.json().at("evaluated"));

  fs::rename(path("cultivar-run"), path("elsewhere"));
  fs::remove_all(path("task"));
  const Json resumed = cultivar({"run", "--dir", "elsewhere", "--json"}).json();
  EXPECT_EQ(resumed.at("state"), "finished");
  EXPECT_EQ(resumed.at("evaluated"), 12);
  EXPECT_EQ(
      cultivar({"show", resumed.at("champion").at("id").dump(), "--source", "--dir", "elsewhere"})
          .out,
      read_file(path("elsewhere/best/scale.cpp")));
}

TEST_F(Runs, SearchGoesOnPastKernelsThatDoNotCompileCrashOrHang) {
  const std::vector<std::string> pauses{"usleep(", "*(volatile int*)0 = 0;", "sleep(600);",
                                        "x += 1;", ""};
  std::atomic<std::size_t> asked = 0;
  const LoopbackServer model{[&](const HttpRequest& request) {
    if (request.method == "GET") return HttpReply{};
    const std::string kernel =
        replace_all(napping_kernel("0"), "if (kNap > 0) usleep(kNap);", pauses.at(asked++));
    return chat_completion("IDEA: \x1b[2JDrop the pause.\n```cpp\n" + kernel + "```");
  }};
  write("task/start.cpp", napping_kernel("4000"));
  write("settings.yaml", "search:\n  islands: 1\n  repairs: 4\njudge: {call_timeout_seconds: 3}\n");
  const Ended run = cultivar({"run", "task", "--model", "openai:sim@" + model.url(), "--candidates",
                              "6", "--config", "settings.yaml", "--json"});

  ASSERT_EQ(run.code, 0) << run.err;
  std::vector<std::string> verdicts;
  for (const Json& variant : cultivar({"variants", "--json"}).lines())
    verdicts.push_back(variant.at("verdict"));
  EXPECT_THAT(verdicts,
              testing::ElementsAre("pass", "compile_error", "crash", "timeout", "wrong", "pass"));
  EXPECT_EQ(run.json().at("champion").at("operator"), "repair");
  for (const Arguments& reading :
       {Arguments{"variants"}, {"show", "6"}, {"show", "6", "--transcript"}}) {
    EXPECT_THAT(cultivar(reading).out,
                AllOf(HasSubstr("Drop the pause."), testing::Not(HasSubstr("\x1b"))));
  }
}

TEST_F(Runs, SearchOnSeveralJudgesEndsInATableOfEachShapesBest) {
  write("task/workload.jsonl", R"({"uuid": "a", "axes": {"n": 100}}
{"uuid": "b", "axes": {"n": 200}})");
  write("task/start.cpp", replace_all(napping_kernel("100 200"), "if (kNap > 0) usleep(kNap);",
                                      "usleep(n == kNap ? 1000 : 20000);"));
  const Json summary = cultivar({"run", "task", "--json", "--set", "worker.devices=2"}).json();

  ASSERT_EQ(summary.at("champion").at("operator"), "splice");
  const Json shown = cultivar({"show", summary.at("champion").at("id").dump(), "--json"}).json();
  EXPECT_EQ(shown.at("workloads")[0].at("served_by").at("knobs")[0].at("value"), "100");
  EXPECT_EQ(shown.at("workloads")[1].at("served_by").at("knobs")[0].at("value"), "200");
  EXPECT_EQ(cultivar({"check", "task", "cultivar-run/best/scale.cpp"}).code, 0);
}

TEST_F(Runs, ExchangeRunWaitsThenTakesItsReplies) {
  const Arguments command{"run",           "task",  "--target",         "cpu",   "--model",
                          "exchange:mail", "--set", "search.islands=1", "--json"};
  const Ended asking = cultivar(command);
  EXPECT_EQ(asking.code, 0);
  EXPECT_EQ(asking.json().at("state"), "waiting");
  EXPECT_EQ(cultivar(command).json().at("awaited_replies"), 1);

  const std::string id = fs::directory_iterator { path("mail/requests") } -> path().stem();
  write("mail/replies/" + id + ".md", "IDEA: A loop.\n```cpp\n" + napping_kernel("0") + "```");
  const Json answered = cultivar(command).json();
  EXPECT_EQ(answered.at("state"), "waiting");
  EXPECT_EQ(answered.at("champion").at("operator"), "draft");
  EXPECT_EQ(answered.at("baseline"), "reference");
}

/// Opt-in: CULTIVAR_TEST_MODEL names a model behind a real server, as --model would.
TEST_F(Runs, RealModelsRepliesAreEachClassified) {
  const auto model = environment_variable("CULTIVAR_TEST_MODEL");
  if (!model) GTEST_SKIP() << "CULTIVAR_TEST_MODEL is not set; scripts/test-model.sh sets it";
  write("task/start.cpp", napping_kernel("2000 1000"));
  const Ended run = start({"run", "task", "--model", *model, "--candidates", "14", "--json",
                           "--set", "search.islands=2", "--set", "search.plateau=2", "--set",
                           "model.max_tokens=400", "--set", "skills.offered=1", "--set",
                           "worker.llama_flags=" +
                               environment_variable("CULTIVAR_TEST_LLAMA_FLAGS").value_or("")})
                        ->wait(Seconds{3600});

  ASSERT_EQ(run.code, 0) << run.err;
  std::cout << run.out << cultivar({"variants"}).out;
  const Json summary = run.json();
  int classified = 0;
  for (const Json& outcome : summary.at("replies")) classified += outcome.at("count").get<int>();
  EXPECT_EQ(summary.at("state"), "finished");
  EXPECT_GT(classified, 0);
  EXPECT_EQ(summary.at("model_calls"), classified);
  EXPECT_GT(summary.at("output_tokens"), 0);
  EXPECT_TRUE(variants_with("verdict", "pending").empty());
}

/// Bad input and broken surroundings: the design's exit code, and one message.
class Refusals : public Product {
 protected:
  Refusals() { write("task/start.cpp", napping_kernel("0")); }

  void expect(const Arguments& arguments, int code, const std::string& words) {
    const Ended ended = cultivar(arguments);
    EXPECT_EQ(ended.code, code) << ended.err;
    EXPECT_THAT(ended.err, HasSubstr(words));
    EXPECT_EQ(ended.err.find("cultivar: "), ended.err.rfind("cultivar: ")) << ended.err;
    EXPECT_EQ(ended.out, "");
  }
};

TEST_F(Refusals, BadUsageLeavesNoFolder) {
  write("typo.yaml", "search:\n  islands: 2\n  platau: 3\n");
  expect({"stauts"}, 2, "did you mean 'status'?");
  expect({"run", "task", "--fast"}, 2, "cultivar run --help");
  expect({"run", "task", "--time", "soon"}, 2, "is not a duration");
  expect({"run", "task", "--candidates", "-1"}, 2, "above 0");
  expect({"run", "task", "--config", "typo.yaml"}, 2,
         "typo.yaml:3: there is no setting 'search.platau'");
  expect({"run", "task", "--target", "cuda"}, 2, "pass --target cpu");
  expect({"run", "task", "--model", "exchange:mail", "--usd", "5"}, 2, "the model's price");
  expect({"run"}, 2, "name a TASK");
  expect({"status"}, 2, "holds no run");
  EXPECT_FALSE(fs::exists(path("cultivar-run")));
}

TEST_F(Refusals, MalformedTaskIsNamedWithItsLine) {
  write("task/workload.jsonl", "\n{\"uuid\": \"w\", \"axes\": {\"m\": 1}, \"inputs\": {}}");
  expect({"run", "task"}, 2, "workload.jsonl:2");
}

TEST_F(Refusals, ReferenceThatThrowsIsTheTasksFault) {
  write("task/reference.cpp",
        "#include <stdexcept>\nextern \"C\" void run(const float*, float, float*, long) { throw "
        "std::range_error{\"too long\"}; }");
  expect({"run", "task"}, 2, "reference.cpp failed on n=1000: too long");
}

TEST_F(Refusals, MissingPartsAreTheSurroundingsFault) {
  const std::string gone = LoopbackServer{[](const HttpRequest&) { return HttpReply{}; }}.url();
  expect({"run", "task", "--set", "worker.cxx=no-such-c++"}, 3, "install g++");
  expect({"run", "task", "--model", "openai:sim@" + gone}, 3, gone);
  expect({"run", "task", "--redis", "unix://" + path("no-socket").string()}, 3,
         "cannot reach Redis");
}

TEST_F(Refusals, KernelThatFailsExitsWithOne) {
  write("task/start.cpp", replace_all(napping_kernel("0"), "gain * ", ""));
  const Ended check = cultivar({"check", "task", "task/start.cpp", "--json"});
  EXPECT_EQ(check.code, 1);
  EXPECT_EQ(check.json().at("verdict"), "wrong");
  EXPECT_THAT(check.json().at("reason").get<std::string>(), HasSubstr("but should be"));

  const Ended run = cultivar({"run", "task"});
  EXPECT_EQ(run.code, 1);
  EXPECT_THAT(run.err, HasSubstr("start.cpp failed (wrong)"));
}

}  // namespace
}  // namespace cultivar
