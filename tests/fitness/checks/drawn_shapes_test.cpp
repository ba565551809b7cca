// Kernels that are right at a task's workloads, and not throughout its ranges.

#include <gmock/gmock.h>

#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

constexpr const char* kTwice = "y[i] = 2 * x[i];";

class Ranges : public OnEachTarget {
 protected:
  Record<Task> ranged(const std::string& range = "min: 1, max: 5000") {
    return task_of({.inputs = {tensor("x")},
                    .outputs = {tensor("y")},
                    .element = kTwice,
                    .options = "ranges: {n: {" + range + "}}",
                    .sizes = {64, 1024}});
  }

  Record<Measurement> audit_of(const Record<Task>& task, const std::string& element) {
    return audit(task, kernel_for(task, element));
  }
};
RUN_ON_EACH_TARGET(Ranges);

TEST_P(Ranges, RightKernelIsTimedAtEachDrawnShapeWithBothEnds) {
  const auto found = audit_of(ranged(), kTwice);
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  const auto shapes = found->getDrawnShapes();
  ASSERT_EQ(shapes.size(), 32);
  EXPECT_LE(shapes[0].getAxes()[0], 64);
  EXPECT_GT(shapes[31].getAxes()[0], 4900);
  for (const DrawnShape::Reader shape : shapes) {
    EXPECT_GT(shape.getLatencyUs(), 0);
    EXPECT_GT(shape.getReferenceLatencyUs(), 0);
  }
}

TEST_P(Ranges, MissingTailIsWrongUnlessTheRangeRulesItOut) {
  const std::string tiled = "if (i < n / 8 * 8) y[i] = 2 * x[i];";
  EXPECT_TRUE(has_verdict(audit_of(ranged(), tiled), Verdict::WRONG, "within the task's ranges"));
  EXPECT_TRUE(
      has_verdict(audit_of(ranged("min: 1, max: 5000, multiple_of: 8"), tiled), Verdict::PASS));
}

TEST_P(Ranges, WrongTailInsideTheForgivenPercentIsWrong) {
  EXPECT_TRUE(
      has_verdict(audit_of(ranged("min: 1000, max: 5000"), "y[i] = i < n / 4 * 4 ? 2 * x[i] : 0;"),
                  Verdict::WRONG, "within the task's ranges"));
}

TEST_P(Ranges, BufferThatFitsOnlyTheWorkloadsIsWrongAtTheFarEnd) {
  EXPECT_TRUE(has_verdict(audit_of(ranged(), "y[i] = 2 * x[i % 4999];"), Verdict::WRONG, "n=5000"));
}

TEST_P(Ranges, PathForOtherShapesMustReadTheScalarsToo) {
  const auto task = task_of({.inputs = {tensor("x"), tensor("gain", "null")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = gain * x[i];",
                             .options = "ranges: {n: {min: 1, max: 5000}}",
                             .sizes = {1024},
                             .sources = R"("gain": {"value": 3})"});
  EXPECT_TRUE(has_verdict(audit_of(task, "y[i] = gain * x[i];"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit_of(task, "y[i] = (n == 1024 ? gain : 3) * x[i];"), Verdict::WRONG,
                          "value of gain"));
}

TEST_P(Ranges, LeaderboardsRulesKeepToTheWorkloads) {
  rules_ = "sol-execbench";
  const auto found = audit_of(ranged(), "if (i < n / 8 * 8) y[i] = 2 * x[i];");
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_EQ(found->getDrawnShapes().size(), 0);
}

TEST_P(Ranges, ShapesThatTheReferenceRefusesArePassedOverWithANote) {
  const auto task = task_of({.inputs = {tensor("x")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = n < 3 ? NAN : 2 * x[i];",
                             .options = "ranges: {n: {min: 1, max: 100}}"});
  const auto found = audit_of(task, kTwice);
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_THAT(notes_of(found), HasSubstr("the reference gives no answer at some shapes"));
}

TEST_P(Ranges, GeneratorMakesTheInputsOfDrawnShapes) {
  require_python();
  if (IsSkipped()) return;
  const auto task = task_of(
      {.inputs = {tensor("x"), tensor("places", R"(["n"])", "int64")},
       .outputs = {tensor("y")},
       .python = "def make(axes, device):\n    n = axes['n']\n    assert n > 1\n    return {'x': "
                 "torch.randn(n, device=device), 'places': torch.randperm(n, device=device)}\n"
                 "def run(x, places):\n    return x[places]",
       .options = "ranges: {n: {min: 1, max: 300}}",
       .sources = R"("x": {"type": "custom"}, "places": {"type": "custom"})",
       .definition = R"("custom_inputs_entrypoint": "make",)"});
  EXPECT_TRUE(has_verdict(audit_of(task, "y[i] = x[places[i]];"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit_of(task, "y[i] = x[(unsigned char)places[i]];"), Verdict::WRONG,
                          "within the task's ranges"));
}

}  // namespace
}  // namespace cultivar
