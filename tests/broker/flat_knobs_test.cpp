#include "tests/broker/searching.h"

namespace cultivar {
namespace {

/// Three knobs, with 512 settings, which the simulated device ignores.
constexpr const char* kIdleKnobs =
    "constexpr int kA = 1;  // knob: 1 2 3 4 5 6 7 8\n"
    "constexpr int kB = 1;  // knob: 1 2 3 4 5 6 7 8\n"
    "constexpr int kC = 1;  // knob: 1 2 3 4 5 6 7 8\n";

class FlatKnobs : public Searching {
 protected:
  std::size_t trials_of(const std::string& kernel) {
    cluster_.submit({kIdleKnobs + kernel}, {"search.islands=1", "search.splice=false"},
                    candidates(100));
    cluster_.run_until();
    return search().family_of(1).members.size() - 1;
  }
};

TEST_F(FlatKnobs, AreLeftAloneAndTheModelIsAsked) {
  script({"no"});
  EXPECT_THAT(trials_of(simulated_kernel(100)), testing::AllOf(testing::Ge(12), testing::Le(18)));
  EXPECT_EQ(asked_.size(), 1);
}

TEST_F(FlatKnobs, GetNoMoreTrialsFromALargeFleet) {
  cluster_.join("large", 64);
  script({"no"});
  EXPECT_EQ(trials_of(simulated_kernel(100)), 18);
}

TEST_F(FlatKnobs, AreFoundThroughNoise) {
  script({"no"});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    Measurement::Builder found = evaluation.getMeasurements()[0];
    const auto percent = found.getVariant() % 3;
    found.setLatencyUs(found.getLatencyUs() * (1 + (static_cast<double>(percent) / 100)));
  };
  EXPECT_LE(trials_of(simulated_kernel(100)), 18);
}

TEST_F(FlatKnobs, AreFoundThoughAShortWorkloadIsNoisy) {
  script({"no"});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    Measurement::Builder found = evaluation.getMeasurements()[0];
    if (found.getWorkloads().size() == 0) return;
    found.getWorkloads()[0].setNoise(0.03F);
    if (found.getVariant() == 5) found.getWorkloads()[0].setLatencyUs(92);
  };
  EXPECT_LE(trials_of(simulated_kernel(100)), 18);
}

class SmallLeads : public FlatKnobs {
 protected:
  /// Tunes a family in which these settings stand out. Gives the challenger of each duel.
  std::vector<VariantId> duels_among(const std::map<VariantId, double>& latencies) {
    std::vector<VariantId> challengers;
    cluster_.meddle = [&](Evaluation::Builder evaluation) {
      for (Measurement::Builder found : evaluation.getMeasurements()) {
        if (!latencies.contains(found.getVariant())) continue;
        const bool is_title = evaluation.getPurpose() == Purpose::BASELINE;
        found.setLatencyUs(latencies.at(found.getVariant()) * (is_title ? title_over_screen_ : 1));
        for (unsigned i = 0; i < found.getRoundsUs().size(); ++i)
          found.getRoundsUs().set(i, found.getLatencyUs());
      }
      if (evaluation.getPurpose() == Purpose::DUEL)
        challengers.push_back(evaluation.getMeasurements()[0].getVariant());
    };
    trials_of(simulated_kernel(100, "0 9"));
    return challengers;
  }

  const std::map<VariantId, double> steps_{{30, 99}, {35, 90}, {45, 89.2}, {55, 88.6}};
  double title_over_screen_ = 1;
};

TEST_F(SmallLeads, WaitWhileAModelMayDoBetterAndALargeOneDoesNot) {
  script({"no"});
  EXPECT_THAT(duels_among(steps_), testing::ElementsAre(35));
}

TEST_F(SmallLeads, DuelOnceModelsHaveStoppedWinningAndTheTrialsAreOver) {
  script(std::vector<std::string>(24, "no"));
  EXPECT_THAT(duels_among(steps_), testing::ElementsAre(35, 55));
  EXPECT_EQ(search().champion()->id(), 55);
  EXPECT_TRUE(search().is_active());
}

TEST_F(SmallLeads, AreNotMadeLargeByASlowReadingOfTheChampion) {
  script({"no"});
  title_over_screen_ = 1.04;
  EXPECT_THAT(duels_among({{1, 100}, {30, 99}}), testing::IsEmpty());
}

TEST_F(FlatKnobs, DoNotHideOneThatMatters) {
  script({"no"});
  EXPECT_EQ(trials_of(simulated_kernel(100, "9 6 3 0")), 74);
  EXPECT_EQ(search().champion()->latency_us(), 100);
}

TEST_F(FlatKnobs, DoNotHideAGainOnOneWorkload) {
  script({"no"});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    Measurement::Builder found = evaluation.getMeasurements()[0];
    if (found.getVariant() != 5 || found.getWorkloads().size() == 0) return;
    found.getWorkloads()[0].setLatencyUs(80);
    found.getWorkloads()[1].setLatencyUs(125);
  };
  EXPECT_EQ(trials_of(simulated_kernel(100)), 74);
}

TEST_F(FlatKnobs, AreTunedToTheBudgetWithNoModel) {
  EXPECT_EQ(trials_of(simulated_kernel(100)), 99);
}

}  // namespace
}  // namespace cultivar
