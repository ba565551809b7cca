// When one search waits, goes on or ends.

#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

TEST_F(Searching, WaitsOnceOnlyRepliesAreMissingAndKeepsItsQuestions) {
  script({});
  cluster_.submit({simulated_kernel(100, "5 0")}, {"search.attempts_per_island=4"});
  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::WAITING);
  EXPECT_EQ(search().champion()->latency_us(), 100);
  EXPECT_EQ(search().open_questions.size(), 4);

  cluster_.restart_broker();
  script({reply_with(simulated_kernel(50))});
  cluster_.submit({});
  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::WAITING);
  EXPECT_EQ(search().champion()->latency_us(), 50);
  EXPECT_EQ(search().totals.questions, 5);
}

TEST_F(Searching, DoesNotWaitWhileADeviceHoldsAProfileThatTheTitleHasAlreadyBrought) {
  script({});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    Measurement::Builder first = evaluation.getMeasurements()[0];
    if (first.getAudited()) first.initProfile();
  };
  cluster_.submit({simulated_kernel(100)});
  const auto is_only_profile_out = [&] {
    const auto is_profile = [](const Simulation::Delivery& each) {
      return each.job->isEvaluate() && each.job->getEvaluate().getPurpose() == Purpose::PROFILE;
    };
    return !std::ranges::stable_partition(cluster_.jobs, std::not_fn(is_profile)).empty() &&
           cluster_.jobs.size() == 1 && !search().open_questions.empty();
  };
  cluster_.run_until(is_only_profile_out);
  ASSERT_EQ(cluster_.jobs.size(), 1);
  EXPECT_EQ(cluster_.state(), State::RUNNING);

  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::WAITING);
}

TEST_F(Searching, GoesOnWaitingWhileTheWorkersOfAClosingBrokerLeaveInTurn) {
  cluster_.join("device", 1, "sim", {});
  script({});
  cluster_.submit({simulated_kernel(100)});
  cluster_.run_until();
  ASSERT_EQ(cluster_.state(), State::WAITING);
  const std::string advice = str(search().standing->getReason());

  cluster_.core().close();
  for (const char* worker : {"only", "device"}) {
    cluster_.change(worker, [](Offer::Builder offer) { offer.setDraining(true); });
    cluster_.advance(Seconds{1});
    EXPECT_EQ(cluster_.state(), State::WAITING);
    EXPECT_EQ(str(search().standing->getReason()), advice);
  }
}

TEST_F(Searching, UselessRepliesSpendTheCandidateBudget) {
  cluster_.model = [](ProposeJob::Reader) { return "I would rather not."; };
  cluster_.submit({}, {}, candidates(10));
  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_EQ(search().totals.questions, 10);
}

TEST_F(Searching, BudgetIsCountedOverTheSearchsWholeLife) {
  cluster_.submit({simulated_kernel(100, "9 8 7 6 5 4 3 2 1")}, {}, candidates(3));
  cluster_.run_until();
  cluster_.submit({});
  cluster_.run_until();
  EXPECT_EQ(search().totals.evaluated, 3);
  cluster_.submit({}, {}, candidates(5));
  cluster_.run_until();
  EXPECT_EQ(search().totals.evaluated, 5);
}

TEST_F(Searching, TimeIsSpentOnlyWhileADeviceIsThere) {
  cluster_.model = [](ProposeJob::Reader) { return "no"; };
  cluster_.submit({simulated_kernel(100)}, {},
                  [](Submission::Builder job) { job.getBudget().setSeconds(20); });
  cluster_.kill("only");
  cluster_.advance(Seconds{3600});
  cluster_.join("next");
  EXPECT_EQ(cluster_.core().summary(1)->getSeconds(), 0);

  cluster_.run_until();
  EXPECT_EQ(cluster_.core().summary(1)->getReason(), "the time budget is spent");
  EXPECT_NEAR(search().seconds, 20, 1);
}

TEST_F(Searching, DollarBudgetIsReservedAndNeverOvershot) {
  cluster_.model = [](ProposeJob::Reader) { return "no"; };
  const auto dollar = [](Submission::Builder job) { job.getBudget().setUsd(1); };
  EXPECT_THROW(cluster_.submit({}, {}, dollar), InputError);
  EXPECT_TRUE(cluster_.core().population().searches().empty());

  // A call costs $0.051 and reserves a little over $0.40.
  cluster_.submit({},
                  {"model.input_usd_per_million=1", "model.output_usd_per_million=100",
                   "model.max_tokens=4000"},
                  dollar);
  cluster_.run_until([&] {
    EXPECT_LE(search().open_questions.size(), 2);
    return false;
  });
  EXPECT_THAT(str(search().standing->getReason()), HasSubstr("dollar budget"));
  EXPECT_NEAR(search().totals.usd, 12 * 0.051, 1e-9);
}

TEST_F(Searching, ModelThatRefusesEverythingEndsTheSearchAtNoCost) {
  cluster_.model = [](ProposeJob::Reader) { return kRefusal; };
  cluster_.submit(
      {}, {"search.islands=1", "model.input_usd_per_million=1", "model.output_usd_per_million=1"});
  cluster_.run_until();

  EXPECT_EQ(cluster_.state(), State::FAILED);
  EXPECT_THAT(str(search().standing->getReason()), HasSubstr(kRefusal));
  EXPECT_EQ(search().totals.questions, 5);
  EXPECT_EQ(search().totals.usd, 0);
}

TEST_F(Searching, ModelThatNoWorkerOffersIsNamedWhileTheClockRuns) {
  cluster_.submit({simulated_kernel(100)}, {},
                  [](Submission::Builder job) { job.setModels({"openai:typo"}); });
  cluster_.run_until([&] { return search().champion() != nullptr && cluster_.jobs.empty(); });
  const double before = cluster_.core().summary(1)->getSeconds();
  cluster_.advance(Seconds{20});

  EXPECT_THAT(str(search().standing->getReason()), HasSubstr("no worker offers openai:typo"));
  EXPECT_NEAR(cluster_.core().summary(1)->getSeconds(), before + 20, 1e-6);
}

}  // namespace
}  // namespace cultivar
