#include <gmock/gmock.h>

#include <csignal>

#include "support/installation.h"
#include "support/text.h"
#include "tests/cli/product.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Checks : public Product {};

TEST_F(Checks, BenchmarksVerdictStandsBesideOurs) {
  write("clamping.cpp", replace_all(napping_kernel("0"), "x[i]", "(x[i] < 9 ? x[i] : 9)"));
  const Ended check = cultivar({"check", "task", "clamping.cpp", "--json"});
  EXPECT_EQ(check.code, 1);
  EXPECT_EQ(check.json().at("verdict"), "wrong");
  EXPECT_EQ(check.json().at("benchmark_verdict"), "pass");
  EXPECT_EQ(check.json().at("policy").at("hard_inputs"), true);
  EXPECT_THAT(cultivar({"check", "task", "clamping.cpp"}).out,
              AllOf(HasSubstr("32 times larger"), HasSubstr("would not have noticed")));
}

TEST_F(Checks, WeakTaskIsNamedBeforeASearch) {
  write(
      "task/workload.jsonl",
      R"({"uuid": "a", "axes": {"n": 512}, "inputs": {"gain": {"type": "scalar", "value": 0.001}}})");
  write("task/start.cpp", napping_kernel("0"));
  EXPECT_THAT(cultivar({"task", "task", "--json"}).json().at("warnings").dump(),
              HasSubstr("would pass zeros"));
  EXPECT_TRUE(cultivar({"task", "task", "--json", "--no-probe"}).json().at("warnings").empty());
  EXPECT_THAT(cultivar({"run", "task"}).err,
              HasSubstr("warning: scale: the tolerance would pass zeros"));
}

TEST_F(Checks, CompileErrorNamesTheUsersFile) {
  write("src/mine.cpp", "\r\nint broken = missing;\r\n");
  for (const char* flag : {"--build-only", "--target=cpu"}) {
    const Ended check = cultivar({"check", "task", "src/mine.cpp", flag});
    EXPECT_EQ(check.code, 1);
    EXPECT_THAT(check.out, HasSubstr("src/mine.cpp:2:"));
  }
}

TEST_F(Checks, MisspeltKnobsAreNamed) {
  write("mine.cpp",
        "// Knobs: 3 of them follow.\nconstexpr int kA = 1;  // knobs: 1 2\n"
        "constexpr int kB = 1;  // knob: 1 2\n#define C 1  // Knob = [1, 2]\n"
        "constexpr int kD = 1;  // knobs are no use here\n" +
            napping_kernel("0"));
  const Ended check = cultivar({"check", "task", "mine.cpp", "--build-only"});
  EXPECT_EQ(check.code, 0);
  EXPECT_EQ(check.err,
            "warning: mine.cpp: kA is not tuned; write its comment as 'knob: 1 2 4'\n"
            "warning: mine.cpp: C is not tuned; write its comment as 'knob: 1 2 4'\n");
}

TEST_F(Checks, BuildOnlyCompilesForAGpuThatIsNotHere) {
  if (!find_program("nvcc") && !find_program("/usr/local/cuda/bin/nvcc"))
    GTEST_SKIP() << "there is no nvcc here";
  const fs::path task = fs::absolute("examples/cuda-softmax");
  write("hopper.cu", read_file(task / "start.cu") +
                         R"(__global__ void fence() { asm("wgmma.fence.sync.aligned;"); })");
  const auto build = [&](const char* architecture) {
    return cultivar({"check", task, "hopper.cu", "--build-only", "--arch", architecture, "--json"});
  };
  EXPECT_GT(build("sm_90a").json().at("functions")[0].at("registers"), 0);
  const Ended blackwell = build("sm_100a");
  EXPECT_EQ(blackwell.code, 1);
  EXPECT_THAT(blackwell.json().at("reason").get<std::string>(), HasSubstr("wgmma"));
  EXPECT_EQ(build("hopper").code, 2);
}

TEST_F(Checks, VerdictComesBeforeTheAuditAndProgressGoesToStderr) {
  // It never returns from one of the audit's hard inputs.
  write("stalling.cpp", replace_all(napping_kernel("0"), "x[i]", "(x[i] < 9 ? x[i] : pause())"));
  const auto check =
      start({"check", "task", "stalling.cpp", "--set", "judge.call_timeout_seconds=300"});
  check->await_line("auditing");
  check->signal(SIGKILL);
  EXPECT_THAT(check->wait().out,
              testing::MatchesRegex("first round: right on .*, at .*; not yet audited\n"
                                    "timing: .* over 5 rounds, and the reference takes .*\n"));
}

TEST_F(Checks, JsonStaysOneObjectAndTheEarlyLinesGoToStderr) {
  write("right.cpp", napping_kernel("0"));
  const Ended check = cultivar({"check", "task", "right.cpp", "--json"});
  EXPECT_EQ(check.json().at("verdict"), "pass");
  EXPECT_THAT(check.err,
              AllOf(HasSubstr("first round: right"), HasSubstr("audit: it found no fault")));
}

}  // namespace
}  // namespace cultivar
