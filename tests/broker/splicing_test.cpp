#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::ElementsAre;

TEST_F(Searching, EndsWithASpliceOfEachWorkloadsBest) {
  cluster_.submit({simulated_kernel(100, "0", "small"), simulated_kernel(110, "0", "large"),
                   simulated_kernel(105)});
  cluster_.run_until();

  EXPECT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_THAT(to_vector(search().champion()->variant->getTable()), ElementsAre(1, 2));
  EXPECT_EQ(search().incumbent()->id(), 1);

  // A family needs only to beat other families, and a splice stays champion while it is faster.
  cluster_.submit({simulated_kernel(65)}, {"search.splice=false"});
  cluster_.run_until();
  EXPECT_EQ(search().incumbent()->id(), 5);
  EXPECT_EQ(search().champion()->id(), 4);
}

TEST_F(Searching, SpliceIsTriedForOnePercentOverAllWorkloads) {
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    for (Measurement::Builder found : evaluation.getMeasurements()) {
      for (Timing::Builder timing : found.getWorkloads()) timing.setNoise(0);
    }
  };
  // Half of a part's gain on the large workload is the table's: first 0.75%, and then 1.26%.
  cluster_.submit({simulated_kernel(1000, "0", "small"), simulated_kernel(1970, "0", "large")});
  cluster_.run_until();
  EXPECT_TRUE(search().splices.empty());

  cluster_.submit({simulated_kernel(1950, "0", "large")});
  cluster_.run_until();
  EXPECT_THAT(to_vector(search().champion()->variant->getTable()), ElementsAre(1, 3));
}

TEST_F(Searching, SteadyGainsOfAFewPercentMakeATableAndANoisyOneIsLeftOut) {
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    Measurement::Builder found = evaluation.getMeasurements()[0];
    if (evaluation.getPurpose() != Purpose::SCREEN || found.getVariant() > 3) return;
    for (Timing::Builder timing : found.getWorkloads()) timing.setNoise(0.002F);
    if (found.getVariant() == 2) found.getWorkloads()[0].setLatencyUs(95);
    if (found.getVariant() != 3) return;
    found.getWorkloads()[0].setLatencyUs(70);
    found.getWorkloads()[0].setNoise(0.15F);
  };
  cluster_.submit({simulated_kernel(100), simulated_kernel(110), simulated_kernel(120)});
  cluster_.run_until();
  EXPECT_THAT(to_vector(search().members.at(search().splices.at(0)).variant->getTable()),
              ElementsAre(2, 1));
}

TEST_F(Searching, PartThatDisappointedInOneSpliceGivesWayInTheNext) {
  cluster_.submit({simulated_kernel(100, "0", "small"), simulated_kernel(110, "0", "large"),
                   simulated_kernel(200, "0", "fluke")});
  cluster_.run_until();
  EXPECT_EQ(search().champion()->id(), 1);

  cluster_.submit({simulated_kernel(105)});
  cluster_.run_until();
  EXPECT_THAT(to_vector(search().champion()->variant->getTable()), ElementsAre(1, 2));
}

TEST_F(Searching, CandidateBudgetKeepsItsLastPlaceForASplice) {
  cluster_.join("only", 1);
  cluster_.submit(
      {simulated_kernel(100, "0 1 2 3 4 5 6 7", "small"), simulated_kernel(110, "0", "large")}, {},
      candidates(6));
  cluster_.run_until();

  EXPECT_EQ(search().candidates(), 6);
  EXPECT_TRUE(search().champion()->is_splice());
}

}  // namespace
}  // namespace cultivar
