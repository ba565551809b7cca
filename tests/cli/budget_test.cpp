#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/cli/product.h"
#include "tests/support/has_torch.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

class Budgets : public Product {
 protected:
  void write_tasks(int count) {
    write("task/start.cpp", napping_kernel("0"));
    make_folder(path("tasks"));
    for (int i = 0; i < count; ++i) {
      const std::string name = fmt::format("task{:02}", i);
      fs::copy(path("task"), path("tasks/" + name));
      write(fmt::format("tasks/{}/definition.json", name),
            replace_all(read_file(path("task/definition.json")), "scale", name));
    }
  }

  double dollars_of_all() {
    double sum = 0;
    for (const Json& each : cultivar({"status", "--json"}).lines())
      sum += each.at("budget").at("usd").get<double>();
    return sum;
  }
};

TEST_F(Budgets, TasksThatTheDeadlineDoesNotReachAreListedAndAreNoFailure) {
  write_tasks(60);
  const Ended run = cultivar({"run", "tasks", "--time", "6s"});
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.err, testing::ContainsRegex("were never reached.*task59"));
}

TEST_F(Budgets, ProblemThatIsSlowToReadIsLeftForAnotherRun) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  write_tasks(1);
  write("tasks/slow.py", R"(import time, torch
time.sleep(200)
class Model(torch.nn.Module):
    def forward(self, x): return x + x
def get_inputs(): return [torch.randn(8)]
def get_init_inputs(): return []
)");
  const Ended run = cultivar({"run", "tasks", "--time", "1s"});
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.err, testing::ContainsRegex("never reached.*tasks/slow.py"));
}

TEST_F(Budgets, NewDollarsMakeANewPoolAndALimitCountsWhatAPoolMayLend) {
  write_tasks(2);
  const auto run = [&](const std::string& tasks, Arguments more) {
    more.insert(more.begin(), {"run", tasks, "--model", "exchange:mail", "--json", "--set",
                               "model.prices=exchange=3/15"});
    return cultivar(more);
  };
  const Json first = run("tasks", {"--usd", "100"}).lines().at(0).at("pool");
  EXPECT_NE(run("tasks", {"--usd", "50"}).lines().at(0).at("pool"), first);
  EXPECT_THAT(run("tasks/task00", {}).err, HasSubstr("at most $50.00"));

  const Ended alone = run("tasks/task00", {"--usd-per-task", "20"});
  EXPECT_THAT(alone.err, HasSubstr("at most $20.00"));
  EXPECT_EQ(alone.json().at("pooled"), false);
}

TEST_F(Budgets, ChangedTaskIsRefusedBeforeAnyOtherGetsItsNewBudget) {
  write_tasks(2);
  ASSERT_EQ(cultivar({"run", "tasks", "--candidates", "5"}).code, 0);
  write(
      "tasks/task01/workload.jsonl",
      R"({"uuid": "new", "axes": {"n": 77}, "inputs": {"gain": {"type": "scalar", "value": 2}}})");
  const Ended run = cultivar({"run", "tasks", "--candidates", "9"});
  EXPECT_THAT(run.err, HasSubstr("`cultivar remove --task task01`"));
  const Json first = cultivar({"status", "--json"}).lines().at(0);
  EXPECT_EQ(first.at("state"), "finished");
  EXPECT_EQ(first.at("budget").at("candidates"), 5);

  const auto broker = start({"broker", "--listen", "tcp://127.0.0.1:0"});
  const Ended submitted = cultivar(
      {"submit", "tasks/task01", "tasks/task00", "--broker", broker->await_line("listening on ")});
  EXPECT_EQ(submitted.code, 2);
  EXPECT_THAT(submitted.err, HasSubstr("left out: task01 has changed"));
  EXPECT_THAT(submitted.out, HasSubstr("task00 is search 1"));
}

TEST_F(Budgets, CallsWithNoReplyAreShownWithWhatTheyMayCost) {
  write_tasks(1);
  const Arguments run{"run",   "tasks", "--model", "exchange:mail",
                      "--usd", "3",     "--set",   "model.prices=exchange=3/15"};
  EXPECT_THAT(cultivar(run).out, HasSubstr("calls with no reply may have cost up to $"));
  EXPECT_GT(cultivar({"status", "--json"}).json().at("reserved_usd"), 0.9);
  EXPECT_THAT(cultivar(run).err, HasSubstr("is held for calls that have had no reply"));
}

TEST_F(Budgets, UsdIsForAllTheTasksAndUsdPerTaskForEach) {
  write_tasks(2);
  const Ended run = cultivar({"run", "tasks", "--model", "exchange:mail", "--usd", "3", "--set",
                              "model.prices=exchange=3/15"});
  EXPECT_THAT(run.err, HasSubstr("its models may cost at most $3.00 in all"));
  EXPECT_EQ(dollars_of_all(), 3);
  cultivar({"resume", "--add", "--usd", "5"});
  EXPECT_EQ(dollars_of_all(), 8);
  cultivar({"resume", "--usd-per-task", "5"});
  EXPECT_EQ(dollars_of_all(), 10);
  EXPECT_EQ(cultivar({"resume", "--usd-per-task", "5", "--usd", "5"}).code, 2);
}

}  // namespace
}  // namespace cultivar
