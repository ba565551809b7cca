#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/cli/product.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Its start rounds as TF32 does, which the task's tolerance allows and the strict rules do not.
class Rules : public Product {
 protected:
  Rules() {
    write("task/start.cpp",
          replace_all(
              napping_kernel("0"), "x[i];",
              "__builtin_bit_cast(float, (__builtin_bit_cast(int, x[i]) + 0x1000) & ~0x1FFF);"));
  }
};

TEST_F(Rules, RefusalForPrecisionAloneNamesTheFlagThatAllowsIt) {
  const Ended strict = cultivar({"check", "task", "task/start.cpp", "--json"});
  EXPECT_EQ(strict.code, 1);
  EXPECT_EQ(strict.json().at("rules"), "strict");
  EXPECT_THAT(strict.json().at("reason").get<std::string>(), HasSubstr("--rules sol-execbench"));

  const Ended lenient =
      cultivar({"check", "task", "task/start.cpp", "--rules", "sol-execbench", "--json"});
  EXPECT_EQ(lenient.code, 0);
  EXPECT_EQ(lenient.json().at("policy").at("lower_precision"), true);
}

TEST_F(Rules, UnknownRulesAndAnotherLeaderboardsAreRefused) {
  const Ended unknown = cultivar({"run", "task", "--rules", "strct"});
  EXPECT_EQ(unknown.code, 2);
  EXPECT_THAT(unknown.err, HasSubstr("did you mean 'strict'?"));
  for (const Arguments& command : {Arguments{"run", "task", "--rules", "gpu-mode"},
                                   {"check", "task", "task/start.cpp", "--rules", "gpu-mode"}}) {
    const Ended other = cultivar(command);
    EXPECT_EQ(other.code, 2);
    EXPECT_THAT(other.err, HasSubstr("use --rules sol-execbench"));
  }
}

TEST_F(Rules, SearchKeepsItsRulesAndOnlyItsLeaderboardTakesALenientChampion) {
  ASSERT_EQ(cultivar({"run", "task", "--rules", "sol-execbench"}).code, 0);
  EXPECT_EQ(cultivar({"run", "task", "--json"}).json().at("rules"), "sol-execbench");
  const Ended changed = cultivar({"run", "task", "--rules", "strict"});
  EXPECT_EQ(changed.code, 2);
  EXPECT_THAT(changed.err, HasSubstr("began under --rules sol-execbench"));

  const Ended refused =
      cultivar({"export", "--format", "source", "--set", "judge.rules=sol-execbench"});
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.out, AllOf(HasSubstr("not exported"), HasSubstr("lower precision")));
  EXPECT_FALSE(fs::exists(path("cultivar-export/source")));
}

class Verdicts : public Product {};

TEST_F(Verdicts, ChampionThatLosesToItsReferenceIsSaidToEverywhere) {
  write("task/start.cpp", napping_kernel("9000 2000"));
  const auto says_so =
      AllOf(HasSubstr("Not worth shipping"), HasSubstr("as slow as the reference"));
  EXPECT_THAT(cultivar({"run", "task"}).out, AllOf(says_so, HasSubstr("on n=1000 it takes")));
  EXPECT_THAT(cultivar({"export", "--format", "source"}).out, says_so);
  ASSERT_EQ(cultivar({"report"}).code, 0);
  EXPECT_THAT(read_file(path("cultivar-report.html")), says_so);
  const Json assessment = cultivar({"status", "--json"}).json().at("champion").at("assessment");
  EXPECT_EQ(assessment.at("worth_shipping"), false);
  EXPECT_EQ(assessment.at("workloads")[0].at("loss"), true);
}

TEST_F(Verdicts, NewTaskHasRangesAndItsChampionIsTimedAcrossThem) {
  ASSERT_EQ(cultivar({"init", "new", "--target", "cpu"}).code, 0);
  EXPECT_THAT(cultivar({"task", "new", "--no-probe"}).out, HasSubstr("n from 1 to"));
  const Json champion =
      cultivar({"run", "new", "--set", "search.knob_trials=0", "--set", "judge.shapes=8", "--json"})
          .json()
          .at("champion");
  EXPECT_EQ(champion.at("assessment").at("drawn_shapes").size(), 8);
  ASSERT_EQ(cultivar({"report"}).code, 0);
  EXPECT_THAT(read_file(path("cultivar-report.html")), HasSubstr("Drawn shapes"));
}

}  // namespace
}  // namespace cultivar
