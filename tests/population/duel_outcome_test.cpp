#include "population/duel_outcome.h"

#include <gtest/gtest.h>

#include "protocol/record.h"

namespace cultivar {
namespace {

bool is_won(DuelOutcome logged, double challenger_us) {
  const auto entry = Record<Entry>::build([&](Entry::Builder built) {
    auto found = built.initEvaluated().initEvaluation().initMeasurements(2);
    found[0].setRoundsUs({challenger_us, challenger_us + 0.1, challenger_us, challenger_us - 0.1});
    found[1].setRoundsUs({100, 100, 100, 100});
    built.getEvaluated().setDuel(logged);
  });
  return challenger_won(entry->getEvaluated());
}

TEST(DuelOutcomes, StandAsTheyWereLoggedWhateverTheTimes) {
  EXPECT_FALSE(is_won(DuelOutcome::LOST, 50));
  EXPECT_TRUE(is_won(DuelOutcome::WON, 100));
}

TEST(DuelOutcomes, FollowTheFirstRuleWhereNoneWasLogged) {
  EXPECT_TRUE(is_won(DuelOutcome::UNRECORDED, 98.8));
  EXPECT_FALSE(is_won(DuelOutcome::UNRECORDED, 99.1));
}

}  // namespace
}  // namespace cultivar
