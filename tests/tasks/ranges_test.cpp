#include "tasks/shapes/ranges.h"

#include <functional>
#include <set>

#include "protocol/fields.h"
#include "tasks/shapes/shape_draw.h"
#include "tasks/shapes/workload.h"
#include "tests/tasks/task_folder.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Values = std::vector<std::int64_t>;

/// y[rows, cols] from x[rows, cols], at 96 by 640 and 300 by 64.
class Ranges : public TaskFolder {
 protected:
  Ranges() { define(""); }

  /// `axes` and `inputs` are more of each, and end in a comma. `given` is each workload's inputs.
  void define(std::string_view axes, std::string_view inputs = "", std::string_view given = "") {
    write("definition.json", fmt::format(R"({{"name": "copy",
        "axes": {{"rows": {{"type": "var"}}, {} "cols": {{"type": "var"}}}},
        "inputs": {{{} "x": {{"shape": ["rows", "cols"], "dtype": "float32"}}}},
        "outputs": {{"y": {{"shape": ["rows", "cols"], "dtype": "float32"}}}}}})",
                                         axes, inputs));
    const auto line = [&](const char* uuid, int rows, int cols) {
      return fmt::format(R"({{"uuid": "{}", "axes": {{"rows": {}, "cols": {}}}, "inputs": {{{}}}}})"
                         "\n",
                         uuid, rows, cols, replace_all(given, "COLS", std::to_string(cols)));
    };
    write("workload.jsonl", line("a", 96, 640) + line("b", 300, 64));
  }

  [[nodiscard]] Record<Task> task_with(std::string_view options) const {
    write("cultivar.yaml", options);
    return load().task;
  }

  [[nodiscard]] std::string refusal_of(std::string_view options) const {
    write("cultivar.yaml", options);
    return refusal();
  }

  static std::optional<Record<Workload>> at(const Record<Task>& task, const Values& values) {
    return workload_at(*task, task->getWorkloads()[0], values);
  }

  static constexpr std::string_view kBoth =
      "ranges: {rows: {min: 1, max: 5000}, cols: {min: 8, max: 4096, multiple_of: 8}}\n";
  static constexpr std::string_view kHalf =
      R"("half": {"type": "expr", "expression": "rows / 2"},)";
};

TEST_F(Ranges, EndsMoveInwardsToMultiplesAndAxesKeepTheirOrder) {
  const auto task =
      task_with("ranges:\n  cols: {min: 1, max: 1000, multiple_of: 64}\n  rows: {min: 0, max: 9}");
  ASSERT_EQ(task->getRanges().size(), 2);
  EXPECT_EQ(describe(task->getRanges()[0]), "rows from 0 to 9");
  EXPECT_EQ(describe(task->getRanges()[1]), "cols from 64 to 960, a multiple of 64");
}

TEST_F(Ranges, MistakesAreRefusedWithTheirPlaceCauseAndRemedy) {
  define(fmt::format(R"({} "heads": {{"type": "const", "value": 4}},)", kHalf));
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"rows: 5", "this is not a range; write it like {min: 1,"},
      {"rows: [1, 5]", "this is not a range; write it like {min: 1,"},
      {"rows: {max: 5}", "a range needs both ends; write it like"},
      {"rows: {min: 1, multiple_of: 2}", "a range needs both ends; write it like"},
      {"rows: {min: 1, mx: 5}", "did you mean 'max'?"},
      {"row: {min: 1, max: 5}", "did you mean 'rows'?"},
      {"rows: {min: -1, max: 5}", "'-1' does not fit here; write a whole number from 0"},
      {"rows: {min: 1, max: 2.5}", "'2.5' does not fit here; write a whole number"},
      {"rows: {min: 1, max: 2k}", "'2k' does not fit here; write a whole number"},
      {"rows: {min: 1, max: 1e30}", "'1e30' does not fit here; write a whole number"},
      {"rows: {min: 1, max: 5, multiple_of: 0}", "write a whole number from 1"},
      {"rows: {min: 6, max: 5}", "no value lies from 6 to 5; widen the range"},
      {"rows: {min: 9, max: 15, multiple_of: 8}", "no multiple of 8 lies from 9 to 15; widen"},
      {"heads: {min: 1, max: 5}", "only the var axes; make it one in definition.json"},
      {"half: {min: 1, max: 5}", "only the var axes; make it one in definition.json"}};
  for (const auto& [range, words] : mistakes) {
    EXPECT_THAT(refusal_of("ranges:\n  " + range),
                AllOf(HasSubstr("cultivar.yaml"), HasSubstr("2"), HasSubstr(words)));
  }
}

TEST_F(Ranges, AxisThatSizesARecordedInputIsRefused) {
  for (const char* axis : {"rows", "half"}) {
    define(kHalf, fmt::format(R"("table": {{"shape": ["{}"], "dtype": "int32"}},)", axis),
           R"("table": {"type": "safetensors", "path": "t.st", "tensor_key": "t"})");
    EXPECT_THAT(refusal_of("ranges: {rows: {min: 2, max: 64}}"),
                AllOf(HasSubstr("'table' is recorded"), HasSubstr("remove this range")));
    EXPECT_TRUE(at(task_with("ranges: {cols: {min: 1, max: 64}}"), {7}));
  }
}

TEST_F(Ranges, WeightOfZeroIsKeptUnlessNothingWouldBeRanked) {
  const auto task = task_with("weights: {a: 0}");
  EXPECT_EQ(task->getWorkloads()[0].getWeight(), 0);
  EXPECT_EQ(task->getWorkloads()[1].getWeight(), 1);
  EXPECT_THAT(refusal_of("weights: {a: 0, b: 0}"), HasSubstr("nothing would be ranked; give"));
  EXPECT_THAT(refusal_of("weights: {b: 0}\nobjective: last"), HasSubstr("its weight is 0; give"));
  EXPECT_THAT(refusal_of("weights: {a: -1}"), HasSubstr("write a number from 0"));
}

TEST_F(Ranges, ShapeKeepsTheAxesThatHaveNoRangeAndRecomputesExpressions) {
  define(kHalf, R"("pairs": {"shape": ["half", "3"], "dtype": "float32"},)");
  const auto task = task_with("ranges: {rows: {min: 1, max: 500}}");
  const Record<Workload> shape = at(task, {10}).value();
  EXPECT_THAT(to_vector(shape->getAxes()), ElementsAre(10, 5, 640));
  EXPECT_THAT(to_vector(shape->getInputs()[0].getDims()), ElementsAre(5, 3));
  EXPECT_THAT(to_vector(shape->getOutputs()[0].getDims()), ElementsAre(10, 640));
  EXPECT_EQ(str(shape->getId()), "rows=10, cols=640");
  EXPECT_FALSE(at(task, {11}));
}

TEST_F(Ranges, StridesFollowTheShape) {
  const auto task = task_with(fmt::format("strides: {{x: [1, rows + 2]}}\n{}", kBoth));
  EXPECT_THAT(to_vector(at(task, {7, 16}).value()->getInputs()[0].getStrides()), ElementsAre(1, 9));
}

TEST_F(Ranges, RandomFp4CountsValuesAndNeedsAnEvenNumber) {
  define("", R"("packed": {"shape": ["cols"], "dtype": "float4_e2m1"},)");
  const auto task = task_with("ranges: {cols: {min: 1, max: 500}}");
  EXPECT_THAT(to_vector(at(task, {10}).value()->getInputs()[0].getDims()), ElementsAre(5));
  EXPECT_FALSE(at(task, {11}));
}

TEST_F(Ranges, OutputInPlaceNeedsItsInputsShape) {
  define(R"j("even": {"type": "expr", "expression": "rows // 2 * 2"},)j",
         R"("state": {"shape": ["even", "cols"], "dtype": "float32"},)");
  const auto task = task_with(fmt::format("in_place: {{y: state}}\n{}", kBoth));
  EXPECT_TRUE(at(task, {6, 8}));
  EXPECT_FALSE(at(task, {7, 8}));
}

TEST_F(Ranges, IntegerScalarThatAlwaysEqualsAnAxisFollowsIt) {
  define(
      "",
      R"("length": {"shape": null, "dtype": "int32"}, "top": {"shape": null, "dtype": "int32"},)",
      R"("length": {"type": "scalar", "value": COLS}, "top": {"type": "scalar", "value": 96})");
  const Record<Workload> shape = at(task_with(kBoth), {7, 24}).value();
  EXPECT_EQ(shape->getInputs()[0].getScalar().getInteger(), 24);
  EXPECT_EQ(shape->getInputs()[1].getScalar().getInteger(), 96);
}

class DrawnShapes : public Ranges {
 protected:
  [[nodiscard]] std::vector<Values> draw(const Record<Task>& task) const {
    std::vector<Values> shapes;
    for (const Record<Workload>& shape : draw_shapes(*task, draw_))
      shapes.push_back(to_vector(shape->getAxes()));
    return shapes;
  }

  /// How many of 100 audits draw a shape that `fits`.
  int audits_with(const std::function<bool(std::int64_t rows, std::int64_t cols)>& fits) {
    const auto task = task_with(kBoth);
    int audits = 0;
    for (draw_.seed = 0; draw_.seed < 100; ++draw_.seed) {
      audits += static_cast<int>(std::ranges::any_of(
          draw(task), [&](const Values& shape) { return fits(shape[0], shape[1]); }));
    }
    return audits;
  }

  ShapeDraw draw_{.count = 32, .most_bytes = 1 << 30, .usual_bytes = 1 << 30, .seed = 1};
};

TEST_F(DrawnShapes, AreDistinctWithinTheRangesAndIncludeTheirEnds) {
  const auto task = task_with(kBoth);
  for (draw_.seed = 0; draw_.seed < 20; ++draw_.seed) {
    const std::vector<Values> shapes = draw(task);
    std::set<Values> distinct{shapes.begin(), shapes.end()};
    distinct.insert({{96, 640}, {300, 64}});
    EXPECT_EQ(distinct.size(), 32 + 2);
    EXPECT_THAT(shapes, AllOf(Contains(Values{1, 8}), Contains(Values{5000, 4096})));
    for (const Values& shape : shapes) {
      EXPECT_TRUE(shape[0] >= 1 && shape[0] <= 5000) << shape[0];
      EXPECT_TRUE(shape[1] >= 8 && shape[1] <= 4096 && shape[1] % 8 == 0) << shape[1];
    }
  }
}

TEST_F(DrawnShapes, DependOnTheSeedAlone) {
  const auto task = task_with(kBoth);
  const std::vector<Values> first = draw(task);
  EXPECT_EQ(draw(task), first);
  ++draw_.seed;
  EXPECT_NE(draw(task), first);
}

TEST_F(DrawnShapes, IncludeOddSizesAndTheNeighboursOfWorkloads) {
  EXPECT_EQ(audits_with([](auto rows, auto cols) { return rows > 1 && rows % 2 && cols % 16; }),
            100);
  EXPECT_GT(
      audits_with([](auto rows, auto cols) { return std::abs(rows - 96) == 1 && cols == 640; }),
      60);
  EXPECT_GT(
      audits_with([](auto rows, auto cols) { return rows == 300 && std::abs(cols - 64) > 8; }), 25);
}

TEST_F(DrawnShapes, IncludeTheNumbersInTheSourceHoweverTheyAreSpelled) {
  const auto near_it = [](auto rows, auto /*cols*/) { return std::abs(rows - 3333) <= 1; };
  EXPECT_LT(audits_with(near_it), 3);
  for (const char* source : {"rows > 3333", "rows-3333>0", "3'333", "3_333", "0xD05u"}) {
    draw_.source = source;
    EXPECT_GT(audits_with(near_it), 10) << source;
  }
}

TEST_F(DrawnShapes, KeepToTheirBytesAndStillReachEachEnd) {
  draw_.most_bytes = 1 << 20;
  draw_.usual_bytes = 1 << 16;
  const auto task = task_with(kBoth);
  for (draw_.seed = 0; draw_.seed < 20; ++draw_.seed) {
    const std::vector<Record<Workload>> shapes = draw_shapes(*task, draw_);
    ASSERT_EQ(shapes.size(), 32);
    EXPECT_GT(bytes_of(*task, *shapes[1]), draw_.most_bytes / 4);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const bool cannot_shrink = shapes[i]->getAxes()[1] == 8;
      EXPECT_LE(bytes_of(*task, *shapes[i]),
                i == 1 || cannot_shrink ? draw_.most_bytes : draw_.usual_bytes);
    }
    EXPECT_THAT(draw(task), AllOf(Contains(ElementsAre(5000, testing::_)),
                                  Contains(ElementsAre(testing::_, 4096))));
  }
}

TEST_F(DrawnShapes, AreAllThatANarrowRangeHasAndNoneWithoutRanges) {
  EXPECT_THAT(draw(task_with("")), IsEmpty());
  define(kHalf);
  EXPECT_THAT(draw(task_with("ranges: {rows: {min: 3, max: 7}, cols: {min: 2, max: 2}}")),
              testing::UnorderedElementsAre(Values{4, 2, 2}, Values{6, 3, 2}));
}

TEST(ExampleRanges, CoverEveryVariableAxisAndHoldEveryWorkload) {
  for (const auto& entry : fs::directory_iterator{"examples"}) {
    if (!fs::exists(entry.path() / "definition.json") || entry.path().filename() == "nki-rmsnorm")
      continue;
    SCOPED_TRACE(entry.path());
    const Record<Task> task = load_task(entry.path()).task;
    for (const Workload::Reader workload : task->getWorkloads()) {
      ASSERT_EQ(task->getRanges().size(), variable_axes(*task, workload).size());
      for (const AxisRange::Reader range : task->getRanges()) {
        const std::int64_t value = workload.getAxes()[axis_of(*task, range)];
        EXPECT_TRUE(value >= range.getMin() && value <= range.getMax() &&
                    value % range.getMultipleOf() == 0)
            << value << " is not among " << describe(range);
      }
    }
  }
}

}  // namespace
}  // namespace cultivar
