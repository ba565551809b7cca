#include <gtest/gtest.h>

#include <vector>

#include "fitness/input_recipe.h"
#include "fitness/tally.h"
#include "support/statistics.h"

namespace cultivar {
namespace {

TEST(SmallFloat, EveryFiniteValueSurvivesARoundTrip) {
  for (const Format format :
       {Format::FLOAT16, Format::BFLOAT16, Format::FLOAT8_E4M3FN, Format::FLOAT8_E5M2,
        Format::FLOAT4_E2M1, Format::FLOAT8_E4M3FNUZ, Format::FLOAT8_E5M2FNUZ}) {
    const SmallFloat type = small_float(format);
    for (unsigned bits = 1; bits <= type.largest; ++bits) {
      ASSERT_EQ(type.encode(type.decode(bits)), bits);
      ASSERT_EQ(type.encode(-type.decode(bits)), bits | type.sign_bit());
    }
  }
}

TEST(SmallFloat, HasEachFormatsLimits) {
  EXPECT_EQ(small_float(Format::FLOAT16).decode(0x7BFF), 65504);
  EXPECT_EQ(small_float(Format::FLOAT16).decode(0x0001), 0x1p-24F);
  EXPECT_EQ(small_float(Format::FLOAT16).decode(0xFC00), -INFINITY);
  EXPECT_EQ(small_float(Format::BFLOAT16).decode(0x3F80), 1);
  EXPECT_EQ(small_float(Format::FLOAT8_E4M3FN).decode(0x7E), 448);
  EXPECT_TRUE(std::isnan(small_float(Format::FLOAT8_E4M3FN).decode(0x7F)));
  EXPECT_EQ(small_float(Format::FLOAT8_E5M2).decode(0x7B), 57344);
  EXPECT_EQ(small_float(Format::FLOAT4_E2M1).decode(0xF), -6);
  EXPECT_EQ(small_float(Format::FLOAT8_E4M3FNUZ).decode(0x7F), 240);
  EXPECT_EQ(small_float(Format::FLOAT8_E5M2FNUZ).decode(0x7F), 57344);
  EXPECT_TRUE(std::isnan(small_float(Format::FLOAT8_E4M3FNUZ).decode(0x80)));
  EXPECT_EQ(small_float(Format::FLOAT8_E4M3FNUZ).encode(-1e-9F), 0);
}

TEST(SmallFloat, RoundsTiesToEvenAndSaturates) {
  const SmallFloat fp4 = small_float(Format::FLOAT4_E2M1);
  EXPECT_EQ(fp4.decode(fp4.encode(0.25F)), 0);
  EXPECT_EQ(fp4.decode(fp4.encode(0.75F)), 1);
  EXPECT_EQ(fp4.decode(fp4.encode(2.5F)), 2);
  EXPECT_EQ(fp4.decode(fp4.encode(-1e30F)), -6);
}

TEST(Tally, ValueThatIsNotFiniteMatchesOnlyWhereAllowedAndOnBothSides) {
  const std::vector<float> actual{-INFINITY, -INFINITY, INFINITY, NAN, NAN};
  const std::vector<float> expected{-INFINITY, 0, INFINITY, NAN, 1};
  const auto tally = [&](NonFinite allowed) {
    Tally total;
    for (unsigned i = 0; i < 5; ++i)
      total.add({actual.data(), expected.data(), 5, Format::FLOAT32, 1, 1, allowed}, i,
                Format::FLOAT32);
    return total;
  };
  EXPECT_EQ(tally(NonFinite::none).non_finite, 5);
  EXPECT_EQ(tally(NonFinite::negative_infinity).non_finite, 4);
  EXPECT_EQ(tally(NonFinite::infinities).non_finite, 3);
  EXPECT_EQ(tally(NonFinite::all).non_finite, 2);
  EXPECT_EQ(tally(NonFinite::all).first_non_finite, 1);
}

TEST(InputRecipe, NormalValuesAreStandardAndFollowTheSeed) {
  const auto draw = [](std::uint64_t seed) {
    Samples values(100'000);
    const InputRecipe recipe{
        InputRecipe::Kind::NORMAL, -INFINITY, INFINITY, Format::FLOAT64, values.size(), 1, seed};
    for (std::uint64_t piece = 0; piece < recipe.pieces(); ++piece)
      recipe.make_piece(values.data(), piece);
    return values;
  };
  const Samples values = draw(1);
  EXPECT_NEAR(mean(values), 0, 0.015);
  EXPECT_NEAR(standard_error(values) * std::sqrt(values.size()), 1, 0.015);
  EXPECT_NEAR(median_absolute_deviation(values), 0.6745, 0.015);
  EXPECT_EQ(values, draw(1));
  EXPECT_NE(values, draw(2));
}

}  // namespace
}  // namespace cultivar
