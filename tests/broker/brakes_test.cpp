#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

class Brakes : public Searching {
 protected:
  Brakes() { cluster_.usual_settings.clear(); }

  /// Counts each model's replies.
  void answer(const std::function<std::string(const std::string& model)>& reply) {
    cluster_.model = [this, reply](ProposeJob::Reader job) {
      ++replies_[str(job.getModel())];
      return reply(str(job.getModel()));
    };
  }

  void submit_to_pool(int task) {
    cluster_.submit({simulated_kernel(100)}, {}, [&](Submission::Builder job) {
      job.getTask().setName(fmt::format("task{}", task));
      job.setPool("all");
    });
  }

  /// A new kernel that is slower than the start.
  std::string no_gain() { return reply_with(simulated_kernel(++slower_)); }
  [[nodiscard]] std::string reason() const { return str(search().standing->getReason()); }

  std::map<std::string, int> replies_;
  int slower_ = 200;
};

TEST_F(Brakes, ModelThatNeverWritesCodeIsGivenUpUntilTheSearchIsResumed) {
  answer([](const std::string&) { return "I would rather not."; });
  cluster_.submit({simulated_kernel(100)});
  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_NE(search().champion(), nullptr);
  EXPECT_THAT(reason(), HasSubstr("useless replies in a row. The last was no_code"));
  const int first = replies_["sim"];
  EXPECT_LE(first, 16);

  cluster_.submit({});
  cluster_.run_until();
  EXPECT_GE(replies_["sim"], first + 12);
}

TEST_F(Brakes, SixtyTasksGiveSuchAModelUpTogether) {
  answer([](const std::string&) { return "I would rather not."; });
  for (int task = 0; task < 60; ++task) submit_to_pool(task);
  cluster_.run_until();
  EXPECT_LE(replies_["sim"], 40);
  EXPECT_EQ(cluster_.state(60), State::FINISHED);
  EXPECT_NE(cluster_.search(60).champion(), nullptr);

  const int before = replies_["sim"];
  cluster_.submit({}, {}, [](Submission::Builder job) { job.getTask().setName("task59"); });
  cluster_.run_until();
  EXPECT_GT(replies_["sim"], before) << "a task that is resumed gives it another chance";
}

TEST_F(Brakes, TasksThatJoinAPoolLateDoNotAskAModelThatItGaveUp) {
  answer([](const std::string&) { return "I would rather not."; });
  for (int task = 0; task < 60; ++task) {
    submit_to_pool(task);
    cluster_.run_until();
  }
  EXPECT_LE(replies_["sim"], 40);
}

TEST_F(Brakes, QuestionThatNoPlannedModelCanAnswerIsGivenUp) {
  cluster_.model = [](ProposeJob::Reader) { return std::nullopt; };
  cluster_.submit({simulated_kernel(100)});
  cluster_.run_until();
  ASSERT_FALSE(search().open_questions.empty());
  cluster_.submit({}, {}, [](Submission::Builder job) { job.setModels({"fim:sim"}); });
  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::FINISHED);
}

TEST_F(Brakes, KernelsThatNeverBuildAreUselessToo) {
  answer([&](const std::string&) { return no_gain(); });
  cluster_.meddle = [](Evaluation::Builder found) {
    if (found.getMeasurements()[0].getVariant() > 1)
      found.getMeasurements()[0].setVerdict(Verdict::COMPILE_ERROR);
  };
  cluster_.submit({simulated_kernel(100)});
  cluster_.run_until();
  EXPECT_THAT(reason(), HasSubstr("The last was compile_error"));
  EXPECT_LE(replies_["sim"], 20);
}

TEST_F(Brakes, UselessOrRefusingModelLeavesTheSearchToAnother) {
  for (const char* failure : {"no", kRefusal}) {
    replies_.clear();
    cluster_.notes.clear();
    answer([&](const std::string& model) { return model == "sim" ? failure : no_gain(); });
    cluster_.submit({simulated_kernel(100)}, {"search.bandit=false", "search.fruitless_drafts=0"},
                    [&](Submission::Builder job) {
                      job.setModels({"sim", "spare"});
                      job.getBudget().setCandidates(failure == kRefusal ? 160 : 80);
                    });
    cluster_.run_until();
    EXPECT_EQ(reason(), "the candidate budget is spent");
    EXPECT_LE(replies_["sim"], 20);
    EXPECT_THAT(cluster_.notes, testing::Contains(HasSubstr("one model is given up: sim")));
  }
}

TEST_F(Brakes, PermanentFaultOfOneModelEndsNoSearchThatHasAnother) {
  answer([&](const std::string&) { return no_gain(); });
  cluster_.submit({simulated_kernel(100)}, {"search.bandit=false"}, [](Submission::Builder job) {
    job.setModels({"sim", "spare"});
    job.getBudget().setCandidates(20);
  });
  for (cluster_.advance({}); !cluster_.jobs.empty(); cluster_.advance(Seconds{0.3})) {
    const Simulation::Delivery next = cluster_.take_job();
    cluster_.deliver(next.worker, cluster_.perform(next).with([&](Result::Builder result) {
      if (next.job->isPropose() && next.job->getPropose().getModel() == "sim")
        result.initFault().setPermanent(true);
    }));
  }
  EXPECT_EQ(reason(), "the candidate budget is spent");
  EXPECT_EQ(search().counters.models.at("spare").outcomes.at(Outcome::CHILD), 19);
}

TEST_F(Brakes, SearchAtItsBoundStopsBuying) {
  answer([&](const std::string&) { return no_gain(); });
  cluster_.meddle = [](Evaluation::Builder found) { found.initSurvey().setBoundUs(97); };
  cluster_.submit({simulated_kernel(100)});
  cluster_.run_until();
  EXPECT_THAT(reason(), HasSubstr("at the bound"));
  EXPECT_LE(replies_["sim"], 10);
}

TEST_F(Brakes, SearchEndsOnceItsFreshDraftsHaveLongBroughtNoGain) {
  answer([&](const std::string&) { return no_gain(); });
  cluster_.submit({simulated_kernel(100)});
  cluster_.run_until();
  EXPECT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_THAT(reason(), HasSubstr("fresh drafts have brought no gain"));
  EXPECT_GE(std::ranges::count(cluster_.questions(), Operator::DRAFT), 8);
}

}  // namespace
}  // namespace cultivar
