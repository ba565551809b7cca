#include "population/assessment.h"

#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "tasks/shapes/objective.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Assessments : public testing::Test {
 protected:
  /// Three rounds that differ by `spread`.
  Measurement::Reader timed(const std::vector<double>& latencies_us, double spread = 0.001) {
    return *kept_.emplace_back(Record<Measurement>::build([&](Measurement::Builder made) {
      const double latency = objective_of(*task_, latencies_us);
      made.setVerdict(Verdict::PASS);
      made.setLatencyUs(latency);
      fill(made.initRoundsUs(3),
           std::vector{latency / (1 + spread), latency, latency * (1 + spread)});
      for (unsigned i = 0; Timing::Builder timing : made.initWorkloads(latencies_us.size())) {
        timing.setLatencyUs(latencies_us[i++]);
        timing.setMargin(static_cast<float>(2.5 * spread));
      }
    }));
  }

  Record<Assessment> assessed(Measurement::Reader kernel, const Baselines& baselines) {
    return assess(*task_, kernel, kernel, baselines);
  }

  Record<Task> task_ = sample_task({8, 64});
  std::vector<Record<Measurement>> kept_;
};

TEST_F(Assessments, ExportThatCostsMoreThanItsKernelIsJudgedByItsOwnTime) {
  const auto searched =
      assessed(timed({10, 10}), {.reference = timed({90, 90}), .compiled = timed({40, 40})});
  const auto exported_at = [&](double latency_us) {
    const auto check = Record<CheckReport>::build([&](CheckReport::Builder report) {
      report.setLatencyUs(latency_us);
      report.setAssessment(
          *assessed(timed({latency_us, latency_us}), {.reference = timed({90, 90})}));
    });
    return assess_export(*searched, 10, *check);
  };
  EXPECT_EQ(exported_at(10.5), searched);
  EXPECT_TRUE(exported_at(20)->getWorthShipping());
  EXPECT_THAT(str(exported_at(20)->getSentence()),
              HasSubstr("2.00 times as fast as torch.compile"));
  EXPECT_THAT(str(exported_at(39)->getSentence()),
              AllOf(HasSubstr("Not worth"), HasSubstr("as fast"), HasSubstr("may be noise")));
  EXPECT_FALSE(exported_at(80)->getWorthShipping());
  EXPECT_THAT(str(exported_at(80)->getSentence()),
              HasSubstr("2.00 times as slow as torch.compile"));
  EXPECT_THAT(str(exported_at(180)->getSentence()),
              HasSubstr("2.00 times as slow as the reference"));
}

TEST_F(Assessments, EachWorkloadMeetsItsOwnStrongestBaseline) {
  const auto found = assessed(timed({10, 10}), {.reference = timed({90, 90}),
                                                .compiled = timed({20, 20}),
                                                .starts = {{"start", timed({80, 8})}}});
  EXPECT_TRUE(found->getWorthShipping());
  EXPECT_THAT(str(found->getSentence()), AllOf(HasSubstr("2.00 times as fast as torch.compile"),
                                               HasSubstr("loses on 1 of 2 workloads")));
  EXPECT_FALSE(found->getWorkloads()[0].getLoss());
  EXPECT_TRUE(found->getWorkloads()[1].getLoss());
  EXPECT_EQ(str(found->getWorkloads()[1].getBaseline()), "start");
}

TEST_F(Assessments, GainWithinNoiseIsNotWorthShippingAndNoLoss) {
  const auto found = assessed(timed({10, 10.4}, 0.05), {.reference = timed({10.8, 10}, 0.05)});
  EXPECT_FALSE(found->getWorthShipping());
  EXPECT_THAT(str(found->getSentence()), HasSubstr("that difference may be noise"));
  EXPECT_FALSE(found->getWorkloads()[1].getLoss());
}

TEST_F(Assessments, Tf32IsShownAlwaysAndCompetesOnlyWhereTheRulesAllowIt) {
  const Baselines baselines{.reference = timed({50, 50}), .tf32 = timed({5, 5})};
  const auto strict = assessed(timed({10, 10}), baselines);
  EXPECT_TRUE(strict->getWorthShipping());
  EXPECT_NEAR(strict->getTf32LatencyUs(), 5, 1e-9);

  task_ = task_.with([](Task::Builder task) { task.getPolicy().setLowerPrecision(true); });
  EXPECT_THAT(str(assessed(timed({10, 10}), baselines)->getSentence()),
              HasSubstr("2.00 times as slow as the reference with TF32"));
}

TEST_F(Assessments, WorkloadOfWeightZeroIsNotRanked) {
  task_ = task_.with([](Task::Builder task) { task.getWorkloads()[1].setWeight(0); });
  const auto found = assessed(timed({10, 900}), {.reference = timed({20, 1})});
  EXPECT_TRUE(found->getWorthShipping());
  EXPECT_EQ(found->getWorkloads().size(), 1);
}

}  // namespace
}  // namespace cultivar
