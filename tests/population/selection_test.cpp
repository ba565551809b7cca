#include "population/selection.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace cultivar {
namespace {

/// How often, in 1000 draws, each family is chosen.
std::vector<int> draws(const std::vector<double>& latencies, std::size_t attempts_on_first = 0) {
  Search search;
  std::vector<const Family*> families;
  for (const double latency : latencies) {
    const VariantId id = families.size() + 1;
    VariantState& member = search.members.add(id);
    member.evaluation = Record<Evaluation>::build([&](Evaluation::Builder evaluation) {
      evaluation.initMeasurements(1)[0].setLatencyUs(latency);
    });
    member.measurement = member.evaluation->getMeasurements()[0];
    families.push_back(&(search.families[id] = {.members = {id}, .best = id}));
  }
  search.families[1].attempts.resize(attempts_on_first);

  std::mt19937_64 random{1};
  std::vector<int> counts(latencies.size());
  for (int draw = 0; draw < 1000; ++draw)
    ++counts[choose_parent(search, families, random).id() - 1];
  return counts;
}

TEST(Selection, FavoursFastFamiliesWithoutShuttingOutTheRest) {
  const std::vector<int> counts = draws({10, 12, 15, 20, 100});
  EXPECT_TRUE(std::ranges::is_sorted(counts, std::ranges::greater{}));
  EXPECT_GT(counts[0], 500);
  EXPECT_GT(counts[2], 20);
}

TEST(Selection, MovesOnFromAFamilyThatHasBeenTriedOften) {
  const std::vector<int> counts = draws({10, 12, 15}, 30);
  EXPECT_GT(counts[1], counts[0]);
}

}  // namespace
}  // namespace cultivar
