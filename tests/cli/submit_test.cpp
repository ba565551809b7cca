#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>

#include "support/installation.h"
#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/models/loopback_server.h"
#include "tests/support/has_torch.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Against stand-ins for the harnesses and the services.
class Submitting : public Product {
 protected:
  void SetUp() override {
    if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  }

  /// Two workloads, a Python reference, and a kernel in PyTorch.
  void write_sol_problem() const {
    write("task/definition.json",
          replace_all(read_file(path("task/definition.json")), R"("axes")",
                      R"("reference": "def run(x, gain): return gain * x", "axes")"));
    write("task/workload.jsonl", R"({"uuid": "v", "axes": {"n": 64}}
{"uuid": "w", "axes": {"n": 99}})");
    write("task/start.py", "def run(x, gain, y):\n    return x * gain\n");
  }

  void search_sol_problem() {
    write_sol_problem();
    ASSERT_EQ(cultivar({"run", "task", "--target", "cpu"}).code, 0);
  }

  /// It exits with 0, having passed these workloads.
  void write_sol_harness(std::string_view ids) const {
    write("harness/src/sol_execbench/cli.py", fmt::format(R"(import json, pathlib
def cli():
    assert json.load(open("solution.json"))["definition"] == json.load(open("definition.json"))["name"]
    passed = {{"status": "PASSED", "performance": {{"latency_ms": 0.25}}}}
    traces = [json.dumps({{"workload": {{"uuid": id}}, "evaluation": passed}}) for id in "{}"]
    pathlib.Path("traces.jsonl").write_text("\n".join(traces))
)",
                                                          ids));
  }

  static std::size_t uploads_to(const LoopbackServer& server) {
    return std::ranges::count(server.requests(), "POST", &HttpRequest::method);
  }
};

HttpReply board_reply(const HttpRequest& request, const HttpReply& upload, bool done) {
  if (request.method == "POST") return upload;
  if (request.path == "/api/kernels")
    return {200, R"({"data": {"kernels": [{"id": 7, "name": "scale"}]}})"};
  if (!done) return {200, R"({"data": {"status": "QUEUED"}})"};
  return {200, R"({"data": {"status": "COMPLETED", "is_correct": true, "sol_score": 0.75}})"};
}

TEST_F(Submitting, HarnessMustReportEveryWorkloadBeforeAnythingIsSent) {
  search_sol_problem();
  const LoopbackServer board{in_turn({{500}})};
  environment_ = {"SOL_EXECBENCH_URL=" + board.url(), "SOL_EXECBENCH_TOKEN=secret"};
  write_sol_harness("v");
  const Ended partial =
      cultivar({"export", "--verify", "--harness", "harness", "--submit", "--gpu", "B200"});
  EXPECT_EQ(partial.code, 1);
  EXPECT_THAT(partial.out, HasSubstr("failed: on w: no result came"));

  write_sol_harness("vw");
  const Json whole = cultivar({"export", "--verify", "--harness", "harness", "--json"}).json();
  EXPECT_EQ(whole.at("verification").at("workloads")[1].at("latency_us"), 250);
  EXPECT_GT(whole.at("verification").at("workloads")[1].at("our_latency_us"), 0);
  EXPECT_TRUE(board.requests().empty());
}

TEST_F(Submitting, HarnessJudgesAKernelThatNoSearchFound) {
  write_sol_problem();
  Arguments check{"check",         "task",      "task/start.py", "--target=cpu",
                  "--verify-only", "--harness", "harness"};
  EXPECT_THAT(cultivar(check).err, HasSubstr("harness/src; give --harness"));

  write_sol_harness("v");
  const Ended partial = cultivar(check);
  EXPECT_EQ(partial.code, 1);
  EXPECT_THAT(partial.out, HasSubstr("refuses it: on w: no result came"));

  write_sol_harness("vw");
  EXPECT_THAT(cultivar(check).out, AllOf(HasSubstr("passes it"), HasSubstr("w  250")));
  check.emplace_back("--json");
  const Ended whole = cultivar(check);
  EXPECT_EQ(whole.code, 0);
  EXPECT_EQ(whole.json().at("verdict"), "pass");
  EXPECT_NEAR(whole.json().at("latency_us"), 250, 1e-6);
}

TEST_F(Submitting, OneBenchmarksCheckoutIsRefusedForAnothers) {
  write_sol_harness("v");
  write("softmax.py", read_file("tests/problems/level1/10_Softmax.py"));
  write("kernel.py", "def run(x, y):\n    return x.softmax(1)\n");
  const Ended refused = cultivar({"check", "softmax.py", "kernel.py", "--target=cpu",
                                  "--verify-only", "--harness", "harness"});
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("has no src/kernelbench/"));
}

TEST_F(Submitting, KernelIsUploadedOnceAndItsResultPolledAndPublished) {
  search_sol_problem();
  std::atomic<int> stage = 0;
  const LoopbackServer board{[&](const HttpRequest& request) {
    return board_reply(request,
                       stage == 0 ? HttpReply{429, "slow down, secret"}
                                  : HttpReply{200, R"({"data": {"id": 41}})"},
                       stage == 2);
  }};
  const Arguments submit{"export", "--submit", "--gpu", "B200", "--wait", "1s"};
  environment_ = {"SOL_EXECBENCH_URL=" + board.url(), "SOL_EXECBENCH_TOKEN=secret"};
  EXPECT_THAT(cultivar(submit).err, AllOf(HasSubstr("answered 429"), Not(HasSubstr("secret"))));
  stage = 1;
  EXPECT_THAT(cultivar(submit).out, HasSubstr("pending, as submission 41"));
  stage = 2;
  EXPECT_THAT(cultivar(submit).out, AllOf(HasSubstr("scoring 0.75"), HasSubstr("not sent again"),
                                          HasSubstr("it is private")));

  EXPECT_EQ(uploads_to(board), 2) << "one was refused, and one taken";
  const HttpRequest upload = board.requests().at(3);
  EXPECT_EQ(upload.headers.at("authorization"), "Bearer secret");
  EXPECT_THAT(
      upload.body,
      AllOf(HasSubstr("name=\"kernel_id\"\r\n\r\n7\r\n"),
            HasSubstr(read_file(path("cultivar-export/sol-execbench/scale/solution.json")))));

  const Ended published = cultivar({"export", "--submit", "--gpu", "B200", "--publish", "--json"});
  EXPECT_EQ(published.json().at("submission").at("published"), true);
  EXPECT_EQ(board.requests().back().path, "/api/submissions/41/make-public");
}

TEST_F(Submitting, UploadWhoseAnswerIsLostIsNotRepeated) {
  search_sol_problem();
  const LoopbackServer board{
      [](const HttpRequest& request) { return board_reply(request, {0}, false); }};
  environment_ = {"SOL_EXECBENCH_URL=" + board.url(), "SOL_EXECBENCH_TOKEN=secret"};
  EXPECT_EQ(cultivar({"export", "--submit", "--gpu", "B200"}).code, 3);
  const Ended again = cultivar({"export", "--submit", "--gpu", "B200", "--leaderboard", "x"});
  EXPECT_EQ(again.code, 3);
  EXPECT_THAT(again.out, HasSubstr("no answer came"));
  EXPECT_EQ(uploads_to(board), 1);
}

TEST_F(Submitting, GpuModeRunsItsOwnEvaluatorAndGoesThroughPopcornOnce) {
  const LoopbackServer board{in_turn({{200, R"({"submission_id": 9, "done": true, "runs": [
    {"mode": "test", "secret": false, "passed": true, "score": null},
    {"mode": "leaderboard", "secret": false, "passed": true, "score": 0.002}]})"}})};
  write_file(path("bin/popcorn"), R"(#!/usr/bin/env python3
import os, sys, urllib.request
flags = dict(each[2:].split("=", 1) for each in sys.argv if "=" in each)
url = "{}/submission/{leaderboard}/{gpu}/{mode}".format(os.environ["POPCORN_API_URL"], **flags)
answer = urllib.request.urlopen(url, open(sys.argv[-1], "rb").read()).read().decode()
open(flags["output"], "w").write("Score: 2 ms\n\n" + answer)
)",
             fs::perms::owner_all);
  environment_ = {
      "POPCORN_API_URL=" + board.url(),
      fmt::format("PATH={}:{}", path("bin").string(), environment_variable("PATH").value_or(""))};
  const std::string submission =
      "def custom_kernel(data):\n    return data[0].bincount(minlength=256)\n";
  write("mine.py", submission);
  ASSERT_EQ(cultivar({"run", fs::absolute("tests/problems/histogram"), "--start", "mine.py",
                      "--target", "cpu"})
                .code,
            0);

  const Json evidence =
      cultivar({"export", "--verify", "--submit", "--gpu", "H100", "--json"}).json();
  EXPECT_EQ(evidence.at("verification").at("workloads")[0].at("id"), "benchmark-1");
  EXPECT_EQ(evidence.at("verification").at("workloads")[0].at("fastest_us"), 1.5);
  EXPECT_EQ(evidence.at("submission").at("state"), "accepted");
  EXPECT_THAT(cultivar({"export", "--submit", "--gpu", "h100"}).out, HasSubstr("not sent again"));
  ASSERT_EQ(board.requests().size(), 1);
  EXPECT_EQ(board.requests()[0].path, "/submission/histogram_v9/H100/leaderboard");
  EXPECT_EQ(board.requests()[0].body,
            "#!POPCORN leaderboard histogram_v9\n#!POPCORN gpu H100\n\n" + submission);
}

}  // namespace
}  // namespace cultivar
