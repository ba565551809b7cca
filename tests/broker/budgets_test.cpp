// Budgets that hold for all the tasks of a command.

#include <random>

#include "broker/pools.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

void submit_tasks(Simulation& cluster, int count, const std::vector<std::string>& settings,
                  const std::function<void(Budget::Builder)>& budget, const char* knobs = "0") {
  for (int task = 0; task < count; ++task) {
    cluster.submit({simulated_kernel(100, knobs)}, settings, [&](Submission::Builder job) {
      job.getTask().setName(fmt::format("task{}", task));
      job.setPool("all");
      budget(job.getBudget());
    });
  }
  cluster.advance({});
}

/// Keeps its own bill, at $3 and $15 for a million tokens in and out.
class Provider {
 public:
  Provider(int tasks, double usd, unsigned seed) : random_{seed} {
    cluster.usual_settings.pop_back();
    cluster.model = [](ProposeJob::Reader) { return "no"; };
    cluster.join("only", 4);
    submit_tasks(cluster, tasks, {"model.prices=sim=3/15", "search.attempts_per_island=4"},
                 [&](Budget::Builder budget) { budget.setUsd(usd / tasks); });
  }

  /// One reply in `rarity` is lost, and as many die with their worker and the broker.
  void serve(unsigned rarity) {
    for (int idle = 0; idle < 20 && cluster.is_running();) {
      idle = cluster.jobs.empty() ? idle + 1 : 0;
      cluster.jobs.empty() ? cluster.advance(Seconds{5}) : serve_one(rarity);
    }
  }

  Simulation cluster;
  double bill = 0;
  std::uint64_t tokens_past_cap = 0;

 private:
  void serve_one(unsigned rarity) {
    const Simulation::Delivery next = cluster.take_job();
    if (!next.job->isPropose()) return cluster.deliver(next.worker, cluster.perform(next));
    const std::uint64_t cap = next.job->getPropose().getSettings().getMaxTokens();
    const std::uint64_t output =
        tokens_past_cap > 0 ? cap + tokens_past_cap : 1 + (random_() % cap);
    bill += ((3 * 1000) + (15 * static_cast<double>(output))) / 1e6;
    const unsigned fate = random_() % rarity;
    if (fate == 1) {
      cluster.kill("only");
      cluster.restart_broker();
      return cluster.join("only", 4);
    }
    cluster.deliver(next.worker, cluster.perform(next).with([&](Result::Builder result) {
      if (fate == 2) return result.initFault().setMayBeBilled(true);
      result.getProposed().getTranscript().getCompletion().getUsage().setOutputTokens(output);
    }));
  }

  std::mt19937 random_;
};

TEST(Dollars, BillNeverPassesTheBudgetOnTwoHundredSeeds) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const double usd = 3 + (seed % 5);
    Provider provider{static_cast<int>(1 + (seed % 6)), usd, seed};
    provider.serve(8);
    EXPECT_GT(provider.bill, 0) << seed;
    EXPECT_LE(provider.bill, usd) << seed;
  }
}

TEST(Dollars, NineTenthsAreUsedEvenWhereNoTasksPartCoversACall) {
  for (const int tasks : {1, 6, 200}) {
    Provider provider{tasks, 50, 1};
    provider.serve(1);
    EXPECT_FALSE(provider.cluster.is_running());
    EXPECT_GT(provider.bill, 45) << tasks;
    EXPECT_LE(provider.bill, 50) << tasks;
    for (const Search& search : provider.cluster.core().population().searches())
      EXPECT_THAT(str(search.standing->getReason()), HasSubstr("cannot cover another model call"));
  }
}

TEST(Dollars, ModelThatBillsPastItsCapIsThenReservedForByItsContext) {
  Provider provider{2, 30, 1};
  provider.tokens_past_cap = 150'000;
  provider.serve(1);
  EXPECT_GT(provider.bill, 20);
  EXPECT_LE(provider.bill, 30);
  EXPECT_THAT(provider.cluster.notes,
              testing::Contains(HasSubstr("has billed more tokens")).Times(1));
  EXPECT_THAT(str(provider.cluster.search().standing->getReason()),
              HasSubstr("model.context_tokens"));
}

/// The first of two searches spends past its half of $4, and the second has been stopped.
class Borrowing : public testing::Test {
 protected:
  Borrowing() {
    provider_.tokens_past_cap = 20'000;
    cluster_.core().stop(2, "");
    provider_.serve(1);
    left_ = 4 - cluster_.search(1).totals.usd;
  }

  double dollars_of_second() {
    return shares_of(cluster_.core().population().all_searches())[1].usd;
  }

  Provider provider_{2, 4, 1};
  Simulation& cluster_ = provider_.cluster;
  double left_;
};

TEST_F(Borrowing, LenderThatIsResumedWithNoNewDollarsStaysInItsPool) {
  ASSERT_LT(left_, 2);
  cluster_.submit({}, {}, [](Submission::Builder job) {
    job.getTask().setName("task1");
    job.setPool("another");
  });
  EXPECT_NEAR(dollars_of_second(), left_, 1e-9);
}

TEST_F(Borrowing, LenderThatStopsSharingDoesNotGetBackWhatItLent) {
  ASSERT_LT(left_, 2);
  cluster_.submit({}, {"search.pool=false"},
                  [](Submission::Builder job) { job.getTask().setName("task1"); });
  EXPECT_NEAR(dollars_of_second(), left_, 1e-9);
}

void remove_search(Simulation& cluster, SearchId id) {
  cluster.core().control(*Record<Control>::build([&](Control::Builder control) {
    control.setSearch(id);
    control.setAction(Control::Action::REMOVE);
  }));
}

TEST_F(Borrowing, BorrowerThatLeavesItsPoolGivesNothingBack) {
  ASSERT_LT(left_, 2);
  cluster_.submit({}, {}, [](Submission::Builder job) {
    job.getTask().setName("task0");
    job.getBudget().setUsd(1);
    job.setPool("");
  });
  cluster_.submit({}, {}, [](Submission::Builder job) { job.getTask().setName("task1"); });
  EXPECT_NEAR(dollars_of_second(), left_, 1e-9);
}

TEST_F(Borrowing, BorrowerThatIsRemovedGivesNothingBack) {
  ASSERT_LT(left_, 2);
  remove_search(cluster_, 1);
  cluster_.submit({}, {}, [](Submission::Builder job) { job.getTask().setName("task1"); });
  cluster_.restart_broker();
  EXPECT_NEAR(dollars_of_second(), left_, 1e-9);
}

TEST(Removal, ResultsThatWereStillOutAreDroppedAndTheOtherSearchesGoOn) {
  Simulation cluster;
  cluster.model = [](ProposeJob::Reader) { return "no"; };
  cluster.join("only", 4);
  submit_tasks(cluster, 2, {}, [](Budget::Builder budget) { budget.setCandidates(20); }, "0 1 2");
  cluster.run_until([&] { return !cluster.search(1).open_questions.empty(); });
  EXPECT_THROW(remove_search(cluster, 1), InputError);

  cluster.core().stop(1, "");
  remove_search(cluster, 1);
  cluster.run_until();
  cluster.restart_broker();
  EXPECT_EQ(cluster.search(1).members.size(), 0);
  EXPECT_TRUE(cluster.search(1).answers.empty());
  EXPECT_EQ(cluster.state(2), State::FINISHED);
  EXPECT_THROW(remove_search(cluster, 1), InputError);
}

class Deadlines : public Searching {
 protected:
  /// The device takes a second for each job. Returns how long all of them took.
  Seconds serve() {
    cluster_.meddle = [](Evaluation::Builder found) { found.setJudgeSeconds(1); };
    const Instant began = cluster_.clock();
    while (cluster_.is_running() && cluster_.clock() - began < Seconds{1000}) {
      cluster_.advance(Seconds{1});
      if (cluster_.jobs.empty()) continue;
      const Simulation::Delivery next = cluster_.take_job();
      cluster_.deliver(next.worker, cluster_.perform(next));
    }
    return cluster_.clock() - began;
  }
};

TEST_F(Deadlines, TasksAreOpenedInTurnAndClosedInTimeAndTheRestAreNotReached) {
  submit_tasks(
      cluster_, 200, {}, [](Budget::Builder budget) { budget.setSeconds(120); },
      "9 8 7 6 5 4 3 2 1 0");
  EXPECT_LE(serve().count(), 131);
  int closed = 0;
  int tuned = 0;
  for (const Search& each : cluster_.core().population().searches()) {
    if (each.seats.empty()) {
      EXPECT_EQ(str(each.standing->getReason()), "the time ran out before it was reached");
      continue;
    }
    ASSERT_NE(each.champion(), nullptr) << each.id;
    closed += each.champion()->evaluation == each.reference.evaluation ? 1 : 0;
    tuned += each.members.size() > 1 ? 1 : 0;
    EXPECT_EQ(each.standing->getState(), State::FINISHED);
  }
  EXPECT_GE(closed, 8);
  EXPECT_GE(tuned, 4);
  EXPECT_TRUE(cluster_.search(200).seats.empty());
}

TEST_F(Deadlines, BenchedDeviceHoldsNoSearchPastItsGrace) {
  submit_tasks(cluster_, 20, {}, [](Budget::Builder budget) { budget.setSeconds(30); }, "0 1 2 3");
  cluster_.run_until([&] { return search().champion() != nullptr; });
  cluster_.read_canary("only", NAN);
  for (int second = 0; second < 45; ++second) cluster_.advance(Seconds{1});
  EXPECT_FALSE(cluster_.is_running());
}

TEST_F(Deadlines, JobsThatNeverComeBackDoNotHoldASearchPastItsGrace) {
  submit_tasks(cluster_, 1, {}, [](Budget::Builder budget) { budget.setSeconds(30); });
  for (int second = 0; second < 41; ++second) cluster_.advance(Seconds{1});
  EXPECT_EQ(cluster_.state(), State::STOPPED);
  EXPECT_THAT(str(search().standing->getReason()), HasSubstr("before it had a champion"));
}

}  // namespace
}  // namespace cultivar
