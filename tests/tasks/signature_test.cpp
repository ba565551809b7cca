#include "tasks/kernel/signature.h"

#include <gmock/gmock.h>

#include "support/text.h"
#include "tasks/kernel/identifiers.h"
#include "tasks/shapes/objective.h"
#include "tasks/shapes/workload.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

using testing::ElementsAre;

Record<Task> task_of(Dtype dtype) {
  return sample_task().with([&](Task::Builder task) {
    for (Argument::Builder input : task.getInputs()) input.setDtype(dtype);
  });
}

/// The types of the tensor and the scalar input.
std::string input_types(Dtype dtype, Target target) {
  const std::vector<Parameter> parameters = parameters_of(*task_of(dtype), target);
  return parameters[0].type + ", " + parameters[1].type;
}

TEST(Signature, IsInputsThenOutputsThenVariableAxes) {
  EXPECT_EQ(signature_of(*sample_task(), Target::CPU),
            R"(extern "C" void run(const float* x, float gain, float* y, int64_t n))");
  EXPECT_THAT(signature_of(*sample_task(), Target::CUDA),
              testing::EndsWith("int64_t n, cudaStream_t stream)"));
}

TEST(Signature, SpellsEachDtypeForItsTarget) {
  EXPECT_EQ(input_types(Dtype::FLOAT16, Target::CPU), "const _Float16*, float");
  EXPECT_EQ(input_types(Dtype::FLOAT16, Target::CUDA), "const __half*, float");
  EXPECT_EQ(input_types(Dtype::BFLOAT16, Target::CPU), "const uint16_t*, float");
  EXPECT_EQ(input_types(Dtype::FLOAT8_E5M2, Target::CUDA), "const __nv_fp8_e5m2*, float");
  EXPECT_EQ(input_types(Dtype::FLOAT64, Target::CUDA), "const double*, double");
  EXPECT_EQ(input_types(Dtype::INT16, Target::CPU), "const int16_t*, int16_t");
}

TEST(Signature, IncludesOnlyWhatItsTypesNeed) {
  EXPECT_EQ(includes_of(*task_of(Dtype::BFLOAT16), Target::CPU), "#include <cstdint>\n");
  EXPECT_EQ(includes_of(*task_of(Dtype::BFLOAT16), Target::CUDA),
            "#include <cuda_bf16.h>\n#include <cuda_runtime.h>\n#include <cstdint>\n");
}

TEST(Signature, WrapsAtOneHundredColumns) {
  for (std::size_t length = 1; length < 60; ++length) {
    const Record<Task> task = sample_task().with(
        [&](Task::Builder changed) { changed.getInputs()[0].setName(std::string(length, 'x')); });
    const std::string opening = signature_of(*task, Target::CUDA) + " {";
    for (const std::string_view line : split(opening, '\n')) EXPECT_LE(line.size(), 100U);
  }
}

TEST(Identifiers, AdjustOnlyNamesThatCannotStand) {
  EXPECT_THAT(identifiers_for({"new", "new_", "stream", "a.b", "2d", "__half", "n", "n", "?"}),
              ElementsAre("new_2", "new_", "stream_", "a_b", "arg_2d", "half", "n", "n_", "arg"));
}

TEST(Workload, CountsTheBytesOfTensorsButNotOfScalars) {
  const Record<Task> task = task_of(Dtype::BFLOAT16);
  EXPECT_EQ(bytes_of(*task, task->getWorkloads()[0]), 1000 * (2 + 4));
}

TEST(Workload, IsDescribedByItsVariableAxesOrElseItsId) {
  const Record<Task> task = sample_task();
  const Record<Task> fixed =
      task.with([](Task::Builder changed) { changed.getAxes()[0].setConstant(1000); });

  EXPECT_EQ(describe(*task, task->getWorkloads()[0]), "n=1000");
  EXPECT_EQ(describe(*fixed, fixed->getWorkloads()[0]), "w0");
}

TEST(Objective, WeighsTheWorkloads) {
  const auto score = [](Objective objective) {
    const Record<Task> task = sample_task().with([&](Task::Builder changed) {
      changed.setObjective(objective);
      changed.getWorkloads()[0].setWeight(3);
    });
    return objective_of(*task, {1, 16});
  };
  EXPECT_DOUBLE_EQ(score(Objective::GEOMETRIC_MEAN), 2);
  EXPECT_DOUBLE_EQ(score(Objective::MEAN), 4.75);
  EXPECT_DOUBLE_EQ(score(Objective::LAST), 16);
}

TEST(Kernel, ReplacingItsSourceKeepsItsLanguageAndName) {
  EXPECT_EQ(with_source(*make_kernel(Language::CUDA, "old"), "new"),
            make_kernel(Language::CUDA, "new"));
}

}  // namespace
}  // namespace cultivar
