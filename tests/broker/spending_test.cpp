#include "search/breeding/model_calls.h"
#include "tasks/kernel/language.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

class Spending : public Searching {
 protected:
  /// How often each of two models is asked in 60 attempts. `gains` says whose kernels are faster.
  std::map<std::string, int> shares(const std::vector<std::string>& more,
                                    const std::string& gains) {
    std::map<std::string, int> asked;
    int base = 900;
    cluster_.model = [&](ProposeJob::Reader job) {
      ++asked[str(job.getModel())];
      if (job.getModel() != gains.c_str()) return std::string{"no"};
      return reply_with(simulated_kernel(base -= 12));
    };
    std::vector<std::string> settings{"search.islands=1", "search.plateau=0"};
    settings.insert(settings.begin(), more.begin(), more.end());
    cluster_.submit({simulated_kernel(900)}, settings, [](Submission::Builder job) {
      job.setModels({"sim", "spare"});
      job.getBudget().setCandidates(61);
    });
    cluster_.run_until();
    return asked;
  }

  /// Two tasks with a bound of 100 us. "far" starts at 800, and "near" at 101.
  void run_pair(const std::vector<std::string>& settings,
                const std::function<void(Budget::Builder)>& budget,
                const std::function<void(Task::Builder)>& change = {}) {
    cluster_.model = [](ProposeJob::Reader) { return "no"; };
    for (const auto& each : {std::pair{"far", 800}, {"near", 101}}) {
      cluster_.submit({simulated_kernel(each.second)}, settings, [&](Submission::Builder job) {
        job.getTask().setName(each.first);
        if (change) change(job.getTask());
        job.setPool("both");
        budget(job.getBudget());
      });
    }
    for (int step = 0; step < 1000 && !cluster_.jobs.empty(); ++step) {
      const Simulation::Delivery job = cluster_.take_job();
      cluster_.deliver(job.worker, cluster_.perform(job).with([](Result::Builder result) {
        if (result.isEvaluation()) result.getEvaluation().initSurvey().setBoundUs(100);
      }));
      cluster_.advance(Seconds{0.1});
    }
  }

  [[nodiscard]] const Search& near() { return cluster_.core().population().search(2); }
};

TEST_F(Spending, EachModelIsTriedAndTheOneThatWinsIsAskedMost) {
  auto asked = shares({}, "spare");
  EXPECT_GT(asked["spare"], 3 * asked["sim"]);
  EXPECT_GT(asked["sim"], 0);
}

TEST_F(Spending, OfTwoEqualModelsTheCheaperIsAskedMore) {
  auto asked = shares({"model.prices=sim=1/1, spare=20/20"}, "neither");
  EXPECT_GT(asked["sim"], 3 * asked["spare"]);
  EXPECT_NEAR(search().totals.usd, 0.0015 * (asked["sim"] + (20 * asked["spare"])), 1e-9);
}

TEST_F(Spending, WithNoBanditModelsTakeTurns) {
  EXPECT_EQ(shares({"search.bandit=false"}, "spare")["sim"], 30);
}

TEST_F(Spending, CandidatesFlowToTheTaskWithMostHeadroom) {
  run_pair({}, [](Budget::Builder budget) { budget.setCandidates(30); });
  EXPECT_EQ(search().candidates() + near().candidates(), 60);
  EXPECT_GT(search().candidates(), 40);
  EXPECT_GE(near().candidates(), 10);
}

TEST_F(Spending, AmongAModelsRegionsCandidatesFlowToWhereMostTimeCanBeSaved) {
  // The region that is nearer to its bound is called a thousand times as often.
  run_pair(
      {}, [](Budget::Builder budget) { budget.setCandidates(30); },
      [](Task::Builder task) {
        task.setObjective(Objective::MEAN);
        task.setReference(*make_kernel(Language::PYTHON, "def run(): ...\nREGION = {}\n"));
        if (task.asReader().getName() != "near") return;
        for (Workload::Builder workload : task.getWorkloads()) workload.setWeight(1000);
      });
  EXPECT_EQ(search().candidates() + near().candidates(), 60);
  EXPECT_GT(near().candidates(), 40);
}

TEST_F(Spending, DollarsFlowTooAndTheirSumIsNeverOvershot) {
  run_pair({"model.prices=sim=1/100", "model.max_tokens=500"},
           [](Budget::Builder budget) { budget.setUsd(1); });
  EXPECT_GT(search().totals.usd, 1.3);
  EXPECT_LE(search().committed_usd() + near().committed_usd(), 2);
  EXPECT_EQ(near().standing->getState(), State::FINISHED);
}

TEST_F(Spending, WithNoPoolEachTaskKeepsItsOwn) {
  run_pair({"search.pool=false"}, [](Budget::Builder budget) { budget.setCandidates(30); });
  EXPECT_EQ(search().candidates(), 30);
  EXPECT_EQ(near().candidates(), 30);
}

TEST_F(Spending, CallThatDiedWithItsWorkerAndBrokerIsCharged) {
  cluster_.model = [](ProposeJob::Reader) { return "no"; };
  cluster_.submit({}, {"search.islands=1", "model.prices=sim=0/10"},
                  [](Submission::Builder job) { job.getBudget().setUsd(1); });
  int asked = 0;
  for (int life = 0; life < 6; ++life) {
    cluster_.run_until([&] { return !cluster_.jobs.empty() && cluster_.jobs[0].job->isPropose(); });
    asked += static_cast<int>(cluster_.jobs.size());
    cluster_.kill("only");
    cluster_.restart_broker();
    cluster_.join("only");
    EXPECT_TRUE(cluster_.jobs.empty()) << "its worker may yet be heard from";
    cluster_.advance(Seconds{4});
  }
  EXPECT_EQ(asked, 3);
  EXPECT_NEAR(search().totals.usd, 0.96, 1e-9);
}

TEST_F(Spending, QuestionOfAModelThatHasLeftGoesToAnother) {
  cluster_.model = [](ProposeJob::Reader) { return "no"; };
  cluster_.submit({}, {}, [](Submission::Builder job) {
    job.setModels({"sim", "spare"});
    job.getBudget().setCandidates(1);
  });
  cluster_.run_until([&] { return !search().open_questions.empty(); });
  cluster_.kill("only");
  cluster_.join("other", 1, "sim", {"spare"});
  cluster_.run_until();
  EXPECT_EQ(search().attempts.begin()->second.model, "spare");
  EXPECT_EQ(cluster_.state(), State::FINISHED);
}

TEST_F(Spending, EveryModelNeedsAPriceAndAnAgentCanHaveNone) {
  for (const char* second : {"spare", "command:agent"}) {
    EXPECT_THROW(cluster_.submit({}, {"model.prices=sim=1/1,command:agent=1/1"},
                                 [&](Submission::Builder job) {
                                   job.setModels({"sim", second});
                                   job.getBudget().setUsd(1);
                                 }),
                 InputError);
  }
}

}  // namespace
}  // namespace cultivar
