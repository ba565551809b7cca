#include "support/statistics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "support/duel.h"

namespace cultivar {
namespace {

TEST(Statistics, StudentQuantilesMatchTheTables) {
  EXPECT_NEAR(student_quantile(0.975, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.975, 2), 4.303, 1e-3);
  EXPECT_NEAR(student_quantile(0.999, 3), 10.215, 1e-3);
  EXPECT_NEAR(student_quantile(0.95, 10), 1.812, 1e-3);
  EXPECT_NEAR(student_quantile(0.999, 19), 3.579, 1e-3);
}

TEST(Statistics, MedianTakesTheMiddleOfEitherParity) {
  EXPECT_EQ(median({9, 1, 5}), 5);
  EXPECT_EQ(median({9, 1, 5, 3}), 4);
  EXPECT_EQ(median_absolute_deviation({1, 2, 3, 4, 100}), 1);
}

TEST(Statistics, IntervalHoldsTheTrueRatioNineteenTimesInTwenty) {
  std::mt19937 random{1};
  std::lognormal_distribution<double> slow{std::log(3.0), 0.1};
  std::lognormal_distribution<double> quick{0, 0.02};
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Ratio ratio =
        *ratio_of_means({slow(random), slow(random), slow(random), slow(random), slow(random)},
                        {quick(random), quick(random), quick(random), quick(random)});
    held += ratio.low < 3 && 3 < ratio.high ? 1 : 0;
  }
  EXPECT_NEAR(held, 1900, 40);
  EXPECT_FALSE(ratio_of_means({1}, {1, 2}));
}

/// How many of that many duels a challenger wins, with this true gain and this noise in each round.
int wins(int duels, double gain, double noise) {
  std::mt19937 random{2};
  std::lognormal_distribution<double> jitter{0, noise};
  int won = 0;
  for (int duel = 0; duel < duels; ++duel) {
    Samples challenger;
    Samples incumbent;
    while (judge_duel(challenger, incumbent) == Duel::undecided) {
      challenger.push_back(jitter(random));
      incumbent.push_back(jitter(random) * (1 + gain));
    }
    EXPECT_LE(challenger.size(), 72);
    won += judge_duel(challenger, incumbent) == Duel::won ? 1 : 0;
  }
  return won;
}

TEST(Duel, NoiseAlmostNeverWinsHoweverLoud) {
  for (const double noise : {0.002, 0.02, 0.3}) EXPECT_LE(wins(2000, 0, noise), 4) << noise;
}

TEST(Duel, OnePercentWinsWhereEachRoundIsOffByNearlyAsMuch) {
  EXPECT_GE(wins(400, 0.01, 0.007), 380);
}

TEST(Duel, CertainGainTooSmallToMatterLoses) { EXPECT_EQ(wins(10, 0.001, 1e-6), 0); }

}  // namespace
}  // namespace cultivar
