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

TEST_F(Searching, ParentComesWithItsProfile) {
  script({reply_with(simulated_kernel(90))});
  cluster_.submit({simulated_kernel(100, "50 0")}, {"search.islands=1"});
  cluster_.run_until();

  EXPECT_EQ(str(asked_.at(0)->getParents()[0].getProfile().getEvidence()), "of #2");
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
