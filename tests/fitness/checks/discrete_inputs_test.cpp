#include "fitness/judge/checks/discrete_inputs.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

namespace cultivar {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Ge;
using testing::Le;
using testing::UnorderedElementsAreArray;
using Values = std::vector<double>;

/// What each change makes of the tensor, under many seeds. Some change must show.
std::vector<Values> outcomes_of(const Discrete& tensor) {
  std::vector<Values> outcomes;
  for (unsigned seed = 0; seed < 50; ++seed) {
    for (const auto change : {reorder, repeat_values, vary_lengths}) {
      Discrete changed = tensor;
      changed.random.seed(seed);
      change(changed);
      outcomes.push_back(changed.values);
    }
  }
  EXPECT_LT(std::ranges::count(outcomes, tensor.values), outcomes.size());
  return outcomes;
}

TEST(DiscreteInputs, OffsetsKeepTheirEndsTheirOrderAndAnyStatedMaximum) {
  const Discrete offsets{
      .name = "cu_seqlens", .dims = {5}, .values = {0, 9, 12, 20, 24}, .has_stated_maximum = true};
  for (Values found : outcomes_of(offsets)) {
    EXPECT_EQ(found.front(), 0);
    EXPECT_EQ(found.back(), 24);
    std::adjacent_difference(found.begin(), found.end(), found.begin());
    EXPECT_THAT(Values(found.begin() + 1, found.end()), Each(AllOf(Ge(1), Le(9))));
  }
}

TEST(DiscreteInputs, LengthsStayWithinAPaddedAxisThoughTheirTotalIsASizeToo) {
  const Discrete lengths{.name = "lens", .dims = {3}, .values = {8, 2, 6}, .sizes = {3, 8, 16}};
  EXPECT_THAT(outcomes_of(lengths), Each(Each(Le(8))));
}

TEST(DiscreteInputs, PermutationStaysOne) {
  const Discrete places{.name = "places", .dims = {6}, .values = {0, 1, 2, 3, 4, 5}, .sizes = {6}};
  EXPECT_THAT(outcomes_of(places), Each(UnorderedElementsAreArray(places.values)));
}

TEST(DiscreteInputs, EachTokenKeepsExpertsThatDiffer) {
  for (const Values& found :
       outcomes_of({.name = "experts", .dims = {4, 2}, .values = {0, 1, 2, 1, 3, 0, 1, 2}})) {
    for (std::size_t i = 0; i < found.size(); i += 2) EXPECT_NE(found[i], found[i + 1]);
  }
}

TEST(DiscreteInputs, SortedSegmentsStaySorted) {
  for (const Values& found :
       outcomes_of({.name = "segments", .dims = {7}, .values = {0, 0, 1, 2, 2, 2, 3}})) {
    EXPECT_TRUE(std::ranges::is_sorted(found));
  }
}

TEST(DiscreteInputs, GroupSizesKeepTheirTotal) {
  for (const Values& found : outcomes_of(
           {.name = "group_sizes", .dims = {4}, .values = {8, 8, 8, 8}, .sizes = {4, 32}})) {
    EXPECT_EQ(std::reduce(found.begin(), found.end()), 32);
    EXPECT_THAT(found, Each(Ge(1)));
  }
}

TEST(DiscreteInputs, MaskLeavesEveryRowAnOpenPlace) {
  constexpr double kShut = -1e9;
  for (unsigned seed = 0; seed < 50; ++seed) {
    Discrete mask{.dims = {3, 3},
                  .is_floating = true,
                  .values = {0, kShut, kShut, 0, 0, kShut, 0, 0, 0},
                  .random = std::mt19937_64{seed}};
    vary_mask(mask, false);
    EXPECT_THAT((Values{mask.values[0], mask.values[3], mask.values[6]}), Each(0));
    EXPECT_THAT(mask.values, Each(testing::AnyOf(0, kShut)));
  }
}

}  // namespace
}  // namespace cultivar
