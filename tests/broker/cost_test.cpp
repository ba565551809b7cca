#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "search/breeding/model_calls.h"
#include "tests/broker/simulation.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

class Costs : public testing::Test {
 protected:
  /// A call reserves $0.32, and a little for its prompt.
  void submit(double usd, const std::string& extras = "0") {
    cluster_.model = [](ProposeJob::Reader) { return reply_with(simulated_kernel(90)); };
    cluster_.join("only");
    cluster_.submit({simulated_kernel(100, extras)},
                    {"search.islands=1", "search.knob_trials=1", "model.input_usd_per_million=1",
                     "model.output_usd_per_million=10", "model.cached_usd_per_million=0.1"},
                    [&](Submission::Builder job) { job.getBudget().setUsd(usd); });
  }

  /// Does the jobs of so many turns, and lets `change` alter each result of a model's.
  void play(int turns, const std::function<void(Result::Builder)>& change) {
    for (int turn = 0; turn < turns; ++turn) {
      cluster_.advance(Seconds{5});
      if (cluster_.jobs.empty()) continue;
      const Simulation::Delivery delivery = cluster_.take_job();
      const Record<Result> result = cluster_.perform(delivery);
      if (delivery.job->isPropose()) model_ = str(delivery.job->getPropose().getModel());
      asked_ += delivery.job->isPropose() ? 1 : 0;
      cluster_.deliver(delivery.worker, delivery.job->isPropose() ? result.with(change) : result);
    }
  }

  [[nodiscard]] const Search& search() const { return cluster_.search(); }

  Simulation cluster_;
  int asked_ = 0;
  std::string model_;  ///< The last to be asked.
};

TEST_F(Costs, LostTriesAreChargedAndNeverOvershootTheBudget) {
  submit(1);
  play(40, [](Result::Builder result) { result.initFault().setMayBeBilled(true); });
  cluster_.restart_broker();

  EXPECT_EQ(cluster_.state(), State::FAILED);
  EXPECT_EQ(asked_, 3);
  EXPECT_GT(search().totals.usd, 0.96);
  EXPECT_LE(search().committed_usd(), 1);
}

TEST_F(Costs, ModelWithNoCreditLeavesItsQuestionsToAnother) {
  submit(100);
  cluster_.submit({}, {}, [](Submission::Builder job) { job.setModels({"sim", "spare"}); });
  play(20, [&](Result::Builder result) {
    if (model_ == "sim") result.initFault().setOutOfCredit(true);
  });
  EXPECT_EQ(search().champion()->variant->getOperator(), Operator::MUTATE);
  EXPECT_EQ(str(search().standing->getReason()), "");
}

TEST_F(Costs, ModelThatKeepsFailingIsRestedThenTriedAgain) {
  submit(100);
  cluster_.submit({}, {"search.bandit=false"},
                  [](Submission::Builder job) { job.setModels({"sim", "spare"}); });
  play(8, [](Result::Builder) {});
  int failures = 0;
  const auto outage = [&](Result::Builder result) {
    if (model_ != "sim") return;
    ++failures;
    result.initFault().setReason("it is down");
  };
  play(40, outage);
  EXPECT_EQ(failures, 3);
  EXPECT_GT(search().answers.size(), 20);
  play(40, outage);
  EXPECT_GT(failures, 3);
}

TEST_F(Costs, CachedTokensHaveTheirOwnPrices) {
  submit(0.33);
  play(20, [](Result::Builder result) {
    Usage::Builder usage = result.getProposed().getTranscript().getCompletion().getUsage();
    usage.setCacheReadTokens(600);
    usage.setCacheWrittenTokens(400);
  });
  EXPECT_NEAR(search().totals.usd, ((600 * 0.1) + (400 * 1.25) + (500 * 10)) / 1e6, 1e-12);
}

TEST_F(Costs, ExhaustedCreditPausesModelWorkAndNotKnobs) {
  submit(100, "5 4 3 2 1 0");
  const auto unpaid = [](Result::Builder result) {
    result.initFault().setReason("add credit");
    result.getFault().setOutOfCredit(true);
  };
  play(60, unpaid);
  EXPECT_EQ(cluster_.state(), State::RUNNING);
  EXPECT_THAT(str(search().standing->getReason()), HasSubstr("model work is paused: add credit"));
  EXPECT_EQ(search().totals.evaluated, 6);
  const double paused_at = cluster_.core().summary(1)->getSeconds();
  play(10, unpaid);
  EXPECT_EQ(cluster_.core().summary(1)->getSeconds(), paused_at + 50) << "a deadline holds";

  play(80, [](Result::Builder) {});
  EXPECT_EQ(search().champion()->variant->getOperator(), Operator::MUTATE);
  EXPECT_EQ(str(search().standing->getReason()), "");
}

}  // namespace
}  // namespace cultivar
