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

TEST_F(FlatKnobs, SmallLeadWaitsForTheFamilysOtherTrialsAndALargeOneDoesNot) {
  script({"no"});
  std::vector<unsigned> judged_at_duels;
  const std::map<VariantId, double> latencies{{30, 99}, {35, 90}, {45, 89.2}, {55, 88.6}};
  cluster_.meddle = [&](Evaluation::Builder evaluation) {
    for (Measurement::Builder found : evaluation.getMeasurements()) {
      if (!latencies.contains(found.getVariant())) continue;
      found.setLatencyUs(latencies.at(found.getVariant()));
      for (unsigned i = 0; i < found.getRoundsUs().size(); ++i)
        found.getRoundsUs().set(i, found.getLatencyUs());
    }
    if (evaluation.getPurpose() == Purpose::DUEL)
      judged_at_duels.push_back(search().family_of(1).judged);
  };
  trials_of(simulated_kernel(100, "0 9"));
  EXPECT_THAT(judged_at_duels,
              testing::ElementsAre(testing::AllOf(testing::Ge(35), testing::Lt(45)), 75));
  EXPECT_EQ(search().champion()->id(), 55);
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
