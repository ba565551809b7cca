#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using enum Operator;

TEST_F(Searching, WithNoModelTunesEverySettingThenEnds) {
  cluster_.submit({simulated_kernel(200), simulated_kernel(100, "50 40 30 0")});
  cluster_.run_until();

  const Record<Summary> summary = cluster_.core().summary(1);
  EXPECT_THAT(str(summary->getReason()), HasSubstr("no knob setting is left"));
  EXPECT_EQ(summary->getEvaluated(), 5);
  EXPECT_EQ(summary->getStartLatencyUs(), 150);
  EXPECT_EQ(summary->getChampion().getLatencyUs(), 100);
  EXPECT_NEAR(summary->getChampion().getSpeedup().getRatio(), 1.5, 1e-9);
  EXPECT_NEAR(summary->getChampion().getSpeedupOverReference().getRatio(), 10, 1e-9);
}

TEST_F(Searching, ParentComesWithItsProfile) {
  script({reply_with(simulated_kernel(90))});
  cluster_.submit({simulated_kernel(100, "50 0")}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_EQ(str(asked_.at(0)->getParents()[0].getProfile().getEvidence()), "of #2");
}

TEST_F(Searching, FailedStartIsReportedAndGoesForRepair) {
  script({reply_with(simulated_kernel(10))});
  cluster_.submit({simulated_kernel(100, "0", "wrong")}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_THAT(cluster_.notes, Contains("scale: start.cpp failed (wrong): y[0] is off"));
  EXPECT_EQ(cluster_.questions().at(0), REPAIR);
  EXPECT_THAT(to_strings(asked_.at(0)->getFailures()), ElementsAre("wrong: y[0] is off"));
  EXPECT_THAT(search().champion()->variant->getParents()[0], 1);
  EXPECT_EQ(cluster_.core().summary(1)->getBaseline(), "reference");
}

TEST_F(Searching, StartThatNoRepairMendsGivesWayToDrafts) {
  script({reply_with(simulated_kernel(1, "0", "wrong")),
          reply_with(simulated_kernel(2, "0", "wrong"))});
  cluster_.submit({simulated_kernel(100, "0", "wrong")}, {"search.islands=1", "search.repairs=1"});
  cluster_.run_until();

  EXPECT_THAT(cluster_.questions(), ElementsAre(REPAIR, REPAIR, DRAFT));
  EXPECT_EQ(asked_.at(1)->getFailures().size(), 2);
}

TEST_F(Searching, ParentIsTunedBeforeAModelSeesIt) {
  script({reply_with(simulated_kernel(90, "9 1")), "no"});
  cluster_.submit({simulated_kernel(100, "50 40 0")},
                  {"search.islands=1", "search.crossover_rate=0"});
  cluster_.run_until();

  EXPECT_THAT(source_of(asked_.at(0)->getParents()[0].getKernel()), HasSubstr("kExtra = 0;"));
  EXPECT_THAT(to_strings(asked_.at(1)->getWins()),
              ElementsAre(HasSubstr("Try this. [91.00 us, 1.099 times")));
}

TEST_F(Searching, ModelIsToldWhatTuningFoundAndWhatTheReferenceTakes) {
  script({"no"});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    for (Measurement::Builder each : evaluation.getMeasurements()) {
      if (!(std::abs(each.getLatencyUs() - 170) < 1)) continue;
      each.setVerdict(Verdict::CRASH);
      each.setReason("too much shared memory");
    }
  };
  cluster_.submit({simulated_kernel(100, "50 70 0")}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_THAT(to_strings(asked_.at(0)->getParents()[0].getTuning()),
              ElementsAre("kExtra: 0 (+0.0%), 50 (+50.0%)",
                          "With kExtra=70, the verdict was crash: too much shared memory"));
  EXPECT_EQ(to_vector(asked_[0]->getReferenceUs()), search().reference.latencies_us());
}

TEST_F(Searching, NoProfileIsMadeWhileEveryIslandAwaitsAReply) {
  script({});
  unsigned profiles = 0;
  cluster_.meddle = [&](Evaluation::Builder found) {
    profiles += found.getPurpose() == Purpose::PROFILE ? 1 : 0;
  };
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();
  cluster_.submit({simulated_kernel(100), simulated_kernel(90)}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_EQ(search().champion()->id(), 2);
  EXPECT_EQ(profiles, 1);
}

TEST_F(Searching, WayOfTimingReachesPromptsAndCannotChangeOnceItHasMeasured) {
  script({"no"});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_TRUE(asked_.at(0)->getQueueLaunches());
  EXPECT_NO_THROW(cluster_.submit({simulated_kernel(100)}));
  EXPECT_THROW(cluster_.submit({simulated_kernel(100)}, {"judge.queue_launches=false"}),
               InputError);
}

TEST_F(Searching, RulesBringTheirOwnTimingAndCannotChangeOnceItHasMeasured) {
  script({"no"});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1", "judge.rules=sol-execbench"});
  cluster_.run_until();

  EXPECT_EQ(str(asked_.at(0)->getRules()), "sol-execbench");
  EXPECT_FALSE(asked_.at(0)->getQueueLaunches());
  EXPECT_NO_THROW(cluster_.submit({simulated_kernel(100)}));
  EXPECT_THROW(cluster_.submit({simulated_kernel(100)}, {"judge.rules=strict"}), InputError);
}

TEST_F(Searching, TaskWithProductsOpensOnTheAlgorithm) {
  script({"no"});
  cluster_.meddle = [](Evaluation::Builder found) { found.getSurvey().setFlopsPerSecond(1e12); };
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();
  EXPECT_THAT(str(asked_.at(0)->getStrategy()), testing::StartsWith("Algorithm"));
}

TEST_F(Searching, PlateauBringsADraftThatIsThenSheltered) {
  script({reply_with(simulated_kernel(101)), reply_with(simulated_kernel(200)),
          reply_with(simulated_kernel(300)), reply_with(simulated_kernel(400)),
          reply_with(simulated_kernel(500)), "no", "no"});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1", "search.plateau=2",
                                            "search.shelter=2", "search.crossover_rate=0"});
  cluster_.run_until();

  EXPECT_THAT(cluster_.questions(),
              ElementsAre(MUTATE, MUTATE, DRAFT, MUTATE, MUTATE, MUTATE, MUTATE, DRAFT));
  EXPECT_EQ(asked_[2]->getParents().size(), 0);
  EXPECT_EQ(asked_[2]->getTraps().size(), 1);
  EXPECT_EQ(asked_[3]->getParents()[0].getLatencyUs(), 300);
  EXPECT_GE(asked_[4]->getParents()[0].getLatencyUs(), 300);
}

TEST_F(Searching, WinPutsOffThePlateauAndLengthensIt) {
  script({"no", reply_with(simulated_kernel(50)), "no", "no", "no"});
  cluster_.submit({simulated_kernel(100)},
                  {"search.islands=1", "search.plateau=2", "search.crossover_rate=0"});
  cluster_.run_until();
  EXPECT_THAT(cluster_.questions(), ElementsAre(MUTATE, MUTATE, MUTATE, MUTATE, MUTATE, DRAFT));
}

TEST_F(Searching, RepairIsCreditedToTheOriginalIdea) {
  script({"IDEA: Unroll.\n```cpp\n" + simulated_kernel(50, "0", "wrong") + "```",
          reply_with(simulated_kernel(50))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_THAT(to_strings(asked_.at(1)->getFailures()), ElementsAre("wrong: y[0] is off"));
  EXPECT_EQ(search().champion()->variant->getOperator(), REPAIR);
  ASSERT_EQ(search().conclusions.size(), 1);
  EXPECT_EQ(search().conclusions[0]->getKind(), Conclusion::Kind::WIN);
  EXPECT_THAT(str(search().conclusions[0]->getSentence()), testing::StartsWith("Unroll."));
}

TEST_F(Searching, WorkInFlightIsBoundedAndItsStalenessCounted) {
  script({});
  cluster_.join("only", 16);
  cluster_.submit({simulated_kernel(100)}, {"search.attempts_per_island=2"});
  cluster_.run_until();
  EXPECT_EQ(search().open_questions.size(), 2);

  cluster_.submit({simulated_kernel(50)});
  cluster_.run_until();
  script({"no", "no", "no"});
  cluster_.submit({});
  cluster_.run_until();
  EXPECT_GE(search().attempts.at(search().attempt_order[0]).staleness, 1);
  EXPECT_EQ(search().attempts.at(search().attempt_order[2]).staleness, 0);
}

TEST_F(Searching, RepairsAreBounded) {
  script({reply_with(simulated_kernel(1, "0", "wrong")),
          reply_with(simulated_kernel(2, "0", "wrong")),
          reply_with(simulated_kernel(3, "0", "wrong"))});
  cluster_.submit({simulated_kernel(100)}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_THAT(cluster_.questions(), ElementsAre(MUTATE, REPAIR, REPAIR, MUTATE));
  EXPECT_EQ(asked_[2]->getFailures().size(), 2);
  EXPECT_EQ(search().stall, 1);
}

TEST_F(Searching, UnchangedTruncatedAndDuplicateChildrenAreNeverMeasured) {
  const std::string start = simulated_kernel(100, "0 7");
  std::string tried = start;
  tried.replace(tried.find("= 0;"), 4, "= 7;");
  script({reply_with("// Faster now.\n" + start), "IDEA: x\n```cpp\n" + start + "void f(",
          reply_with(tried)});
  cluster_.submit({start}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_EQ(search().members.size(), 2);
  EXPECT_THAT(search().totals.outcomes,
              ElementsAre(std::pair{Outcome::TRUNCATED, 1}, std::pair{Outcome::UNCHANGED, 1},
                          std::pair{Outcome::DUPLICATE, 1}));
}

TEST_F(Searching, StartThatFailedIsJudgedAgainWhenSubmittedAgain) {
  for (int time = 0; time < 2; ++time) {
    cluster_.submit({simulated_kernel(100), simulated_kernel(1, "0", "wrong")});
    cluster_.run_until();
  }
  EXPECT_THAT(search().totals.verdicts,
              ElementsAre(std::pair{Verdict::PASS, 1}, std::pair{Verdict::WRONG, 2}));
}

TEST_F(Searching, BetterStartThatJoinsLaterBecomesTheBaseline) {
  for (const int latency : {100, 50}) {
    cluster_.submit({simulated_kernel(latency)});
    cluster_.run_until();
  }
  EXPECT_EQ(cluster_.core().summary(1)->getStartLatencyUs(), 50);
}

TEST_F(Searching, TwoFamiliesOverOneKnobSpaceNeverMeasureASettingTwice) {
  const std::string start = simulated_kernel(100, "9 8 7 6 5");
  cluster_.submit({start, replace_all(start, "= 9;", "= 7;")});
  cluster_.run_until();
  EXPECT_EQ(search().totals.evaluated, 5);
}

TEST_F(Searching, DraftKeepsWhatTheStartProtects) {
  const auto framed = [](int base) {
    return "int kept;\n// EVOLVE-BLOCK-START\n" + simulated_kernel(base) + "// EVOLVE-BLOCK-END\n";
  };
  script({"no", reply_with(simulated_kernel(10)), reply_with(framed(20))});
  cluster_.submit({framed(100)}, {"search.islands=1", "search.plateau=1"});
  cluster_.run_until();

  EXPECT_EQ(source_of(asked_.at(1)->getFrame()),
            "int kept;\n// EVOLVE-BLOCK-START\n// EVOLVE-BLOCK-END\n");
  EXPECT_EQ(search().totals.outcomes.at(Outcome::BAD_EDIT), 1);
  EXPECT_EQ(search().champion()->latency_us(), 20);
}

TEST_F(Searching, ExactDeviceClassDoesNotResumeALongerOne) {
  for (const char* device_class : {"sim-large", "sim"}) {
    cluster_.submit({simulated_kernel(100)}, {}, [&](Submission::Builder job) {
      job.setDeviceClass(device_class);
      job.setExactClass(true);
    });
  }
  EXPECT_EQ(cluster_.core().population().all_searches().size(), 2);
}

TEST_F(Searching, SubmissionThatCannotWorkIsRefused) {
  EXPECT_THROW(cluster_.submit({}), InputError);
  EXPECT_THROW(cluster_.submit({"int k = 1;  // knob: one two\n"}), InputError);
  EXPECT_THROW(cluster_.submit({simulated_kernel(1)}, {},
                               [](Submission::Builder job) { job.setTarget(Target::CUDA); }),
               InputError);
  EXPECT_EQ(cluster_.log_bytes(), "");
}

}  // namespace
}  // namespace cultivar
