#include "tasks/kernel/language.h"
#include "tests/broker/searching.h"
#include "tests/support/message_of.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

/// One island's session, whose workspace is away.
class SessionInCore : public testing::Test {
 protected:
  void open(double usd = 0, std::uint64_t most_candidates = 0) {
    cluster_.model = [](ProposeJob::Reader) { return std::nullopt; };
    cluster_.join("only", 4, "sim", {"agent:exchange"});
    cluster_.submit({simulated_kernel(100)}, {"search.islands=1", "session.tries=3"},
                    [&](Submission::Builder submission) {
                      submission.setModels({"agent:exchange"});
                      submission.getBudget().setUsd(usd);
                      submission.getBudget().setCandidates(most_candidates);
                    });
    cluster_.run_until();
    job_ = search().open_questions.begin()->first;
  }

  /// With no source, it only asks how things stand.
  SessionReport::Reader ask(const std::string& source = "", bool profile = false) {
    cluster_.tell("agent", [&](ToBroker::Builder message) {
      TryRequest::Builder request = message.initTryKernel();
      request.setSearch(1);
      request.setJob(job_);
      request.setProfile(profile);
      if (!source.empty()) request.setKernel(*make_kernel(Language::CPP, source));
    });
    cluster_.advance(Seconds{0});
    return *cluster_.session;
  }

  void end_session() {
    cluster_.deliver("only", Record<Result>::build([&](Result::Builder result) {
                       result.setJob(job_);
                       result.setSearch(1);
                       Transcript::Builder transcript = result.initProposed().getTranscript();
                       transcript.setModel("agent:exchange");
                       transcript.getCompletion().initSession().setEnding("finished");
                     }));
    cluster_.run_until();
  }

  [[nodiscard]] const Search& search() const { return cluster_.search(); }

  Simulation cluster_;
  std::string job_;
};

TEST_F(SessionInCore, NextOneStartsFromTheBestTryAndMergesNoEarlierOne) {
  cluster_.usual_settings.emplace_back("search.crossover_rate=1");
  open();
  ask(simulated_kernel(80));
  ask(simulated_kernel(50));
  cluster_.run_until();
  end_session();

  const auto parents = search().open_questions.begin()->second.request->getParents();
  ASSERT_EQ(parents.size(), 1);
  EXPECT_EQ(parents[0].getLatencyUs(), 50);
}

TEST_F(SessionInCore, TryThatIsSentAgainAfterARestartIsRecordedOnce) {
  open();
  ask(simulated_kernel(50));
  cluster_.restart_broker();
  const std::size_t entries = cluster_.log().size();
  EXPECT_EQ(ask(simulated_kernel(50)).getTriesLeft(), 2);
  EXPECT_EQ(search().members.size(), 2);
  for (std::size_t i = entries; i < cluster_.log().size(); ++i)
    EXPECT_FALSE(cluster_.log()[i]->isTried());
}

TEST_F(SessionInCore, ParentsPlainProfileDoesNotStandForOneWithStalls) {
  open();
  ASSERT_TRUE(search().members.at(1).profile);
  EXPECT_FALSE(ask(simulated_kernel(100), true).getTries()[0].hasProfile());
  cluster_.run_until();
  EXPECT_TRUE(ask().getTries()[0].getProfile().getWithStalls());
}

TEST_F(SessionInCore, AgentHearsThatATryWhichPassedHasFailedItsAudit) {
  open();
  ask(simulated_kernel(50, "0 1 2", "shortcut();"));
  cluster_.run_until();
  EXPECT_THAT(str(ask().getTries()[0].getStanding()), HasSubstr("audit"));
  EXPECT_FALSE(ask().getTries()[0].getChampion());
}

TEST_F(SessionInCore, ConclusionIsOfTheTryThatTuningMakesBestEvenAfterTheAgentHasLeft) {
  open();
  ask(simulated_kernel(60));
  ask(simulated_kernel(20, "70 0"));
  ask(simulated_kernel(10, "0", "wrong();"));
  EXPECT_THAT(message_of<InputError>([&] { ask(simulated_kernel(5)); }),
              HasSubstr("no try is left"));
  end_session();

  const Attempt& attempt = search().attempts.at(job_);
  EXPECT_TRUE(attempt.won());
  EXPECT_EQ(attempt.child, 3);
  EXPECT_EQ(attempt.jobs.size(), 1);
  EXPECT_THAT(message_of<InputError>([&] { ask(); }), HasSubstr("has closed the job"));
  cluster_.restart_broker();
  EXPECT_EQ(search().attempts.at(job_).child, 3);
}

TEST_F(SessionInCore, SessionWhoseTriesAllFailIsNotRepaired) {
  open();
  ask(simulated_kernel(10, "0", "wrong();"));
  end_session();
  EXPECT_EQ(search().attempts.at(job_).jobs.size(), 1);
  EXPECT_EQ((*search().attempts.at(job_).conclusion)->getKind(), Conclusion::Kind::TRAP);
}

TEST_F(SessionInCore, TriesFillTheCandidateBudgetAndNeverPassIt) {
  open(0, 3);
  ask(simulated_kernel(200));
  ask(simulated_kernel(300));
  EXPECT_THAT(str(ask(simulated_kernel(400)).getClosed()), HasSubstr("candidate budget"));
  end_session();
  EXPECT_EQ(search().candidates(), 3);
}

TEST_F(SessionInCore, UnstatedCostIsTheWholeLimitUnderABudget) {
  open(7);
  EXPECT_EQ(search().committed_usd(), 5);
  end_session();
  EXPECT_EQ(search().totals.usd, 5);
  EXPECT_EQ(cluster_.state(), State::FINISHED);
}

TEST_F(SessionInCore, UnstatedCostIsUnknownWithNoBudget) {
  open();
  end_session();
  EXPECT_TRUE(search().totals.unpriced);
}

}  // namespace
}  // namespace cultivar
