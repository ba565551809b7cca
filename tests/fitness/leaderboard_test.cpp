#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

/// Benchmarks' problems and solutions on the way in, and winners on the way out.
class Leaderboards : public WithPython {
 protected:
  static Record<Task> problem(const std::string& name) {
    return read_problem(fs::path{"tests/problems"} / name);
  }

  Record<Kernel> solution(const Record<Task>& task, const std::string& name,
                          std::string_view text) const {
    write_file(folder_.path() / name, text);
    return load_solution(folder_.path() / name, *task);
  }

  [[nodiscard]] Winner winner(const Record<Task>& task, const Record<Kernel>& kernel) const {
    return {task, kernel, Record<Device>::build([&](Device::Builder device) {
              device.setTarget(target_);
              device.setArchitecture("sm_90a");
            })};
  }

  /// The kernel, exported and read back.
  Record<Kernel> round_trip(const Record<Task>& task, const Record<Kernel>& kernel,
                            std::string_view format_name) const {
    const ExportFormat& format = export_format(format_name);
    const Artefact artefact = format.write(winner(task, kernel));
    for (const auto& [path, text] : artefact.files) write_file(folder_.path() / path, text);
    return format.read_back(winner(task, kernel), folder_.path() / artefact.main);
  }

  [[nodiscard]] Record<Kernel> native(const std::string& source) const {
    return make_kernel(traits_of(target_).language, source);
  }

  Record<Task> doubling_task() {
    return task_of({.inputs = {tensor("x")},
                    .outputs = {tensor("y")},
                    .python = "def run(x):\n    return 2 * x"});
  }
};
RUN_ON_EACH_TARGET(Leaderboards);

constexpr std::string_view kModelNew = R"(import torch
from torch import nn

class ModelNew(nn.Module):
    def __init__(self, width):
        super(ModelNew, self).__init__()
        layer = nn.Linear(width, width)
        self.turned, self.bias = nn.Parameter(layer.weight.t().contiguous()), layer.bias
        self.bn = nn.BatchNorm1d(width)
        self.factor = 3 * torch.randn(width)

    def forward(self, x, columns, shift):
        return self.bn(x @ self.turned + self.bias)[:, columns] * self.factor + shift
)";

TEST_P(Leaderboards, ModelNewFollowsTheJudgesWeightsUnderAnyNames) {
  const Record<Task> task = problem("level1/7_Norm_Linear.py");
  const Record<Kernel> kernel = solution(task, "new.py", kModelNew);
  EXPECT_TRUE(has_verdict(audit(task, kernel), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit(task, round_trip(task, kernel, "kernelbench")), Verdict::PASS));
  EXPECT_THAT(read_text(folder_.path() / "model_new.py"),
              testing::StartsWith(std::string{kModelNew}));

  // Its own harness starts every norm's weight at one, and would never know.
  const std::string blind = replace_all(kModelNew, "(width)\n        self.factor",
                                        "(width, affine=False)\n        self.factor");
  EXPECT_TRUE(
      has_verdict(audit(task, solution(task, "new.py", blind)), Verdict::WRONG, "not all ones"));
}

TEST_P(Leaderboards, ZerosFailASoftmaxWhoseToleranceWouldPassThem) {
  const Record<Task> task = problem("level1/10_Softmax.py");
  const auto zeros = solution(task, "new.py", R"(import torch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.zeros_like(x)
)");
  EXPECT_TRUE(has_verdict(audit(task, zeros), Verdict::WRONG, "all zero"));
}

TEST_P(Leaderboards, KernelLeavesAsAModelNewThatPreparesItsWeights) {
  const Record<Task> task = problem("level1/7_Norm_Linear.py");
  const auto kernel = make_kernel(Language::PYTHON, R"(import torch
def prepare(x, columns, shift, gain, weight, *rest):
    global turned
    turned = weight.t().contiguous()
def run(x, columns, shift, gain, weight, bias, scale, offset, mean, variance, out):
    normal = torch.nn.functional.batch_norm(x @ turned + bias, None, None, scale, offset, True)
    out.copy_(normal[:, columns] * gain + shift)
)");
  EXPECT_TRUE(has_verdict(audit(task, round_trip(task, kernel, "kernelbench")), Verdict::PASS));
}

TEST_P(Leaderboards, TasksOwnCheckerDecidesWhereAnswersAreNotUnique) {
  const Record<Task> task = problem("factor");
  const auto with_factor = [&](int factor) {
    return audit(task, solution(task, "submission.py",
                                fmt::format(R"(import torch
def custom_kernel(data):
    return data / 2, torch.full_like(data, {})
)",
                                            factor)));
  };
  EXPECT_TRUE(has_verdict(with_factor(2), Verdict::PASS));
  EXPECT_TRUE(has_verdict(with_factor(3), Verdict::WRONG, "checker says: the product is off"));
}

TEST_P(Leaderboards, NativeKernelLeavesAsASubmissionWithNoForbiddenWord) {
  const Record<Task> task = problem("histogram");
  const Record<Kernel> kernel = native(target_ == Target::CPU ? R"(#include <cstdint>
extern "C" void run(const uint8_t* values, int64_t* counts, int64_t size) {
  for (int i = 0; i < 256; ++i) counts[i] = 0;
  for (int64_t i = 0; i < size; ++i) ++counts[values[i]];
})"
                                                              : R"(#include <cstdint>
__global__ void count(const uint8_t* values, int64_t* counts, int64_t size) {
  int64_t found = 0;
  for (int64_t i = 0; i < size; ++i) found += values[i] == threadIdx.x;
  counts[threadIdx.x] = found;
}
extern "C" void run(const uint8_t* values, int64_t* counts, int64_t size) {
  count<<<1, 256>>>(values, counts, size);
})");
  EXPECT_TRUE(has_verdict(audit(task, kernel), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit(task, round_trip(task, kernel, "gpu-mode")), Verdict::PASS));
  EXPECT_THAT(lower_case(read_text(folder_.path() / "submission.py")),
              testing::Not(HasSubstr("stream")));
}

TEST_P(Leaderboards, SolutionOfSeveralFilesRunsInEitherStyle) {
  const Record<Task> task = doubling_task();
  write_file(folder_.path() / "kernel.py", "def twice(x):\n    return x + x\n");
  const auto in_style = [&](bool destinations, std::string_view function) {
    return solution(task, "solution.json",
                    fmt::format(R"({{
      "spec": {{"entry_point": "main.py::go", "destination_passing_style": {}}},
      "sources": [{{"path": "kernel.py"}}, {{"path": "main.py", "content": "import kernel\n{}"}}]}})",
                                destinations, function));
  };
  EXPECT_TRUE(has_verdict(audit(task, in_style(true, "def go(x, y): y[...] = kernel.twice(x)")),
                          Verdict::PASS));
  const Record<Kernel> returning = in_style(false, "def go(x): return {'y': kernel.twice(x)}");
  EXPECT_TRUE(
      has_verdict(audit(task, round_trip(task, returning, "sol-execbench")), Verdict::PASS));
}

TEST_P(Leaderboards, NativeKernelLeavesAsAnExtensionAndComesBackUnchanged) {
  const Record<Task> task =
      task_of({.inputs = {tensor("x"), R"("gain": {"shape": null, "dtype": "float32"})"},
               .outputs = {tensor("y")},
               .python = "def run(x, gain):\n    return gain * x",
               .options = "in_place: {y: x}",
               .sizes = {96, 700}});
  const Record<Kernel> extension =
      round_trip(task, native(kernel_for(task, "y[i] *= gain;")), "sol-execbench");
  EXPECT_TRUE(has_verdict(audit(task, extension), Verdict::PASS));
  EXPECT_EQ(source_of(*round_trip(task, extension, "sol-execbench")), source_of(*extension));

  const auto broken =
      with_source(*extension, replace_all(source_of(*extension), "*= gain", "*= gian"));
  EXPECT_TRUE(has_verdict(audit(task, broken), Verdict::COMPILE_ERROR, "gian"));
}

TEST_P(Leaderboards, TorchModuleWorksOutItsOutputsShapes) {
  const Record<Task> task = task_of({.inputs = {tensor("x")},
                                     .outputs = {tensor("y", R"(["twice"])")},
                                     .python = "def run(x):\n    return torch.cat([x, x])",
                                     .sizes = {96, 700}});
  const Record<Kernel> kernel = native(kernel_for(task, "y[i] = y[n + i] = x[i];"));
  EXPECT_TRUE(has_verdict(audit(task, round_trip(task, kernel, "torch")), Verdict::PASS));
}

}  // namespace
}  // namespace cultivar
