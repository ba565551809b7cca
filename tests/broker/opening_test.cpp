#include "tests/broker/searching.h"

namespace cultivar {
namespace {

class Opening : public Searching {
 protected:
  bool times_compiler(double seconds) {
    cluster_.submit({}, {}, [=](Submission::Builder submission) {
      submission.getBudget().setSeconds(seconds);
    });
    return cluster_.jobs.at(0).job->getEvaluate().getWithCompiled();
  }
};

TEST_F(Opening, FirstPromptHasTheCompilersTime) {
  script({"no"});
  cluster_.meddle = [](Evaluation::Builder evaluation) {
    evaluation.setCompiled(evaluation.getMeasurements()[0]);
    evaluation.getCompiled().setLatencyUs(42);
  };
  EXPECT_TRUE(times_compiler(0));
  cluster_.run_until();
  EXPECT_EQ(asked_.at(0)->getCompiled().getLatencyUs(), 42);
}

TEST_F(Opening, ShortSearchDoesNotWaitForTheCompiler) {
  script({"no"});
  EXPECT_FALSE(times_compiler(600));
}

}  // namespace
}  // namespace cultivar
