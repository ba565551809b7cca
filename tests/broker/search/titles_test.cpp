// Which kernel becomes the champion, and how it loses that title.

#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using enum Operator;

TEST_F(Searching, ChampionMeetsItsBaselinesAgainAfterALateDuel) {
  unsigned final_timings = 0;
  cluster_.meddle = [&](Evaluation::Builder found) {
    if (found.getPurpose() != Purpose::BASELINE || found.getMeasurements().size() < 2) return;
    if (++final_timings == 1) found.getMeasurements()[0].setLatencyUs(150);
  };
  cluster_.submit({simulated_kernel(100), simulated_kernel(110)});
  cluster_.run_until();

  EXPECT_EQ(search().duels.size(), 1);
  EXPECT_EQ(final_timings, 2);
  EXPECT_EQ(search().champion()->evaluation, search().reference.evaluation);
}

TEST_F(Searching, FailedAuditCondemnsTheSourceAndBringsARepair) {
  script({reply_with(simulated_kernel(10, "2 1 0", "shortcut"))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_THAT(search().champions, ElementsAre(1));
  EXPECT_EQ(search().family_of(2).best, kNoVariant);
  EXPECT_EQ(search().totals.verdicts.at(Verdict::WRONG), 1);
  EXPECT_THAT(cluster_.questions(), ElementsAre(MUTATE, REPAIR));
  EXPECT_THAT(to_strings(search().open_questions.begin()->second.request->getFailures()),
              ElementsAre("wrong: y[0] is off"));
}

/// A device whose audits fail every kernel that takes under 25 us.
void fail_fast_audits(Evaluation::Builder evaluation) {
  for (Measurement::Builder found : evaluation.getMeasurements()) {
    if (found.getAudited() && found.getLatencyUs() < 25) found.setVerdict(Verdict::WRONG);
  }
}

TEST_F(Searching, SettingThatFailsItsAuditLeavesTheNextBestItsDuel) {
  cluster_.meddle = fail_fast_audits;
  cluster_.submit({simulated_kernel(10, "90 0 10 20 30")});
  cluster_.run_until();

  EXPECT_DOUBLE_EQ(search().champion()->latency_us(), 30);
}

TEST_F(Searching, FamilyWhoseSettingsKeepFailingTheirAuditsStopsDuelling) {
  cluster_.meddle = fail_fast_audits;
  cluster_.submit({simulated_kernel(10, "90 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14")});
  cluster_.run_until();

  EXPECT_EQ(search().totals.verdicts.at(Verdict::WRONG), 9);
}

TEST_F(Searching, SearchWhoseTimeIsUpHoldsOnlyAFewMoreDuels) {
  std::vector<std::string> starts{simulated_kernel(100)};
  cluster_.submit(starts, {},
                  [](Submission::Builder submission) { submission.getBudget().setSeconds(5); });
  cluster_.run_until();
  for (int base = 10; base < 16; ++base) starts.push_back(simulated_kernel(base, "0", "lucky"));
  cluster_.submit(starts);
  cluster_.advance(Seconds{10});
  cluster_.run_until();

  EXPECT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_EQ(search().late_duels, 2);
}

TEST_F(Searching, ScreenAloneCrownsNobody) {
  script({reply_with(simulated_kernel(10, "0", "lucky"))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_THAT(search().champions, ElementsAre(1));
  EXPECT_TRUE(search().members.at(2).confirmed());
  EXPECT_EQ(search().conclusions.at(0)->getKind(), Conclusion::Kind::TRAP);
}

TEST_F(Searching, ChampionThatFailsLaterGivesWayToTheRunnerUp) {
  script({reply_with(simulated_kernel(10, "0", "flaky"))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"}, candidates(2));
  cluster_.run_until();

  EXPECT_THAT(search().champions, ElementsAre(1, 2));
  EXPECT_EQ(search().champion()->id(), 1);
  EXPECT_THAT(cluster_.notes, Contains(HasSubstr("the champion, #2, failed")));
}

}  // namespace
}  // namespace cultivar
