#include <gtest/gtest.h>

#include <array>
#include <random>

#include "support/text.h"
#include "tests/fuzz/target.h"

namespace cultivar::fuzz {
namespace {

constexpr int kMutantsOfEach = 300;

/// One slice is dropped, overwritten, swapped for an awkward word or, now and then, repeated so
/// often that unbounded recursion would overflow the stack.
std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array kWords{"-1", "0",  "1e308", "9223372036854775807", "null", "[]", "{}", "\"",
                              "\n", "\\", "\xc2"};
  const std::size_t at = random() % (text.size() + 1);
  const std::string slice = text.substr(at, 1 + (random() % 4));
  const std::size_t kind = random() % 100;
  std::string replacement;
  if (kind == 0) {
    for (int i = 0; i < 20'000; ++i) replacement += slice;
  } else if (kind < 35) {
    replacement = static_cast<char>(random()) + slice.substr(slice.empty() ? 0 : 1);
  } else if (kind < 70) {
    replacement = kWords.at(random() % kWords.size());
  }
  return text.replace(at, slice.size(), replacement);
}

std::string shown(const Parser& parser, const std::string& input) {
  return parser.name + " on " + testing::PrintToString(clip(input, 2000));
}

TEST(Parsers, ReadTheirGoodSeedsAndNotTheirBadOnes) {
  for (const Parser& parser : all_parsers()) {
    for (const std::string& seed : parser.good)
      EXPECT_NO_THROW(EXPECT_TRUE(parser.reads(seed)) << shown(parser, seed))
          << shown(parser, seed);
    for (const std::string& seed : parser.bad)
      EXPECT_NO_THROW(EXPECT_FALSE(parser.reads(seed)) << shown(parser, seed))
          << shown(parser, seed);
  }
}

TEST(Parsers, KeepTheirPromisesOnDamagedSeeds) {
  for (const Parser& parser : all_parsers()) {
    std::mt19937 random{1};
    for (int i = 0; i < kMutantsOfEach; ++i) {
      std::string input = mutated(parser.good[i % parser.good.size()], random);
      if (random() % 2 == 0) input = mutated(input, random);
      EXPECT_NO_THROW(parser.reads(input)) << shown(parser, input);
    }
  }
}

}  // namespace
}  // namespace cultivar::fuzz
