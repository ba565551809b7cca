#include "results/suite.h"

#include "tests/broker/searching.h"

namespace cultivar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Suites : public Searching {
 protected:
  /// Of a kernel that takes 100 µs, where each side's rounds lie within `spread` of its time.
  Record<SuiteReport> suite_beside(double reference_us, double spread, unsigned unread = 0) {
    cluster_.meddle = [=](Evaluation::Builder evaluation) {
      for (Measurement::Builder found : evaluation.getMeasurements()) {
        const double latency = found.getVariant() == kNoVariant ? reference_us : 100;
        found.setLatencyUs(latency);
        auto rounds = found.getRoundsUs();
        for (unsigned i = 0; i < rounds.size(); ++i)
          rounds.set(i, latency * (i % 2 == 0 ? 1 + spread : 1 - spread));
      }
    };
    cluster_.submit({simulated_kernel(100)});
    cluster_.run_until();
    return report_suites({&search()}, {}, {}, unread).at(0);
  }

  /// Over 0, 0.5, 0.8, 1, 1.5 and 2.
  static std::vector<double> shares_of(const Record<SuiteReport>& suite) {
    std::vector<double> shares;
    for (const SuiteReport::Fast::Reader each : suite->getFastP())
      shares.push_back(each.getShare());
    return shares;
  }
};

TEST_F(Suites, GainWithinTheNoiseIsNotCountedAsFast) {
  const Record<SuiteReport> suite = suite_beside(102, 0.03);
  EXPECT_DOUBLE_EQ(suite->getTasks()[0].getSpeedup(), 1.02);
  EXPECT_THAT(shares_of(suite), ElementsAre(1, 1, 1, 0, 0, 0));
  EXPECT_THAT(csv_text({suite}), HasSubstr("1.02,,1,1,1,0,0,0\n\"\""));
}

TEST_F(Suites, SameGainIsCountedWhereTheRoundsAgree) {
  EXPECT_THAT(shares_of(suite_beside(102, 0.001)), ElementsAre(1, 1, 1, 1, 0, 0));
}

TEST_F(Suites, InterruptedSearchIsToldFromOneThatFoundNothing) {
  const auto text = [&] { return plain_text(*report_suites({&search()}, {}).at(0)); };
  cluster_.submit({simulated_kernel(100, "0", "wrong();")});
  cluster_.core().stop(1, "interrupted");
  EXPECT_THAT(text(),
              testing::AllOf(HasSubstr("not yet"), HasSubstr("1 task with no champion yet")));

  cluster_.submit({});
  cluster_.run_until();
  ASSERT_EQ(cluster_.state(), State::FINISHED);
  EXPECT_THAT(text(), testing::Not(HasSubstr("yet")));
}

TEST_F(Suites, TasksThatCouldNotBeReadCountAgainstEveryShare) {
  const Record<SuiteReport> suite = suite_beside(300, 0.001, 3);
  EXPECT_THAT(shares_of(suite), testing::Each(0.25));
  EXPECT_THAT(totals_text(*suite), HasSubstr("1 of 4 tasks correct"));
}

}  // namespace
}  // namespace cultivar
