#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tasks/shapes/workload.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Problems in the forms that people give them, judged.
class ProblemForms : public WithPython {
 protected:
  [[nodiscard]] fs::path written(const std::string& name, std::string_view text) const {
    write_file(folder_.path() / name, text);
    return folder_.path() / name;
  }

  [[nodiscard]] Record<Kernel> solution(const Record<Task>& task, std::string_view text) const {
    return load_solution(written("solution.py", text), *task);
  }

  Record<Kernel> exported(const Record<Task>& task, const Record<Kernel>& kernel,
                          std::string_view format_name) const {
    const Winner winner{task, kernel, Record<Device>::build([&](Device::Builder device) {
                          device.setTarget(target_);
                          device.setArchitecture("sm_90a");
                        })};
    const ExportFormat& format = export_format(format_name);
    const Artefact artefact = format.write(winner);
    for (const auto& [path, text] : artefact.files) write_file(folder_.path() / path, text);
    return format.read_back(winner, folder_.path() / artefact.main);
  }

  Record<Task> unary(const std::string& body) {
    return task_of(
        {.inputs = {tensor("x")}, .outputs = {tensor("y")}, .python = "def run(x):\n    " + body});
  }
};
RUN_ON_EACH_TARGET(ProblemForms);

constexpr std::string_view kGate = R"(import torch

class Gate(torch.nn.Module):
    def __init__(self, width, slope=3.0):
        super().__init__()
        self.layer, self.slope = torch.nn.Linear(width, width), slope

    def forward(self, pair, mask, how):
        hidden = self.layer(pair[0]) * self.slope if mask is None and how == "sum" else pair[0]
        total = hidden + pair[1]
        return {"total": total, "parts": (total.masked_fill(pair[1] < 0, -torch.inf), None)}
)";

TEST_P(ProblemForms, NestedModuleWithMaskedScoresIsJudgedAndExported) {
  const Record<Task> task = read_problem(written("gate.py", std::string{kGate} + R"(
def get_inputs():
    return [[torch.randn(24, 8), torch.randn(24, 8)], None, "sum"]

def get_init_inputs():
    return [[], {"width": 8}]
)"));
  EXPECT_THAT(names_of(task->getInputs()),
              ElementsAre("pair_0", "pair_1", "layer_weight", "layer_bias"));
  EXPECT_THAT(names_of(task->getOutputs()), ElementsAre("out_total", "out_parts_0"));

  const std::string copy = replace_all(kGate, "Gate", "ModelNew");
  EXPECT_TRUE(
      has_verdict(audit(task, exported(task, solution(task, copy), "kernelbench")), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit(task, solution(task, replace_all(copy, "-torch.inf", "-1e30"))),
                          Verdict::WRONG, "should be -inf"));
  const auto kernel = make_kernel(Language::PYTHON, R"(import torch
def run(a, b, weight, bias, total, masked):
    total.copy_(3 * (a @ weight.t() + bias) + b)
    masked.copy_(total.masked_fill(b < 0, -torch.inf))
)");
  EXPECT_TRUE(has_verdict(audit(task, exported(task, kernel, "kernelbench")), Verdict::PASS));

  const auto marking = with_source(*kernel, replace_all(source_of(*kernel), "+ b)", "+ b + 1)"));
  exported(task, marking, "kernelbench");
  Command use{.arguments = {"/usr/bin/env", "python3", "-B", "tests/exports/use_nested_model.py",
                            folder_.path() / "model_new.py", name_of(target_)},
              .environment = inherited({"PATH", "HOME", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"}),
              .folder = fs::current_path()};
  use.environment.push_back("TORCH_EXTENSIONS_DIR=" + folder_.path().string());
  const Finished used = run_command(use, Seconds{300});
  EXPECT_TRUE(used.ok()) << used.output;
}

TEST_P(ProblemForms, CasesMayHaveDifferentNumbersOfTensors) {
  const Record<Task> task = read_problem("tests/problems/groups");
  EXPECT_THAT(names_of(task->getInputs()), ElementsAre("groups_0_0", "groups_0_1", "groups_1_0",
                                                       "groups_1_1", "groups_2_0", "groups_2_1"));
  EXPECT_THAT(to_vector(task->getWorkloads()[2].getOutputs()[2].getDims()), ElementsAre(0));

  const auto kernel = make_kernel(Language::PYTHON, R"(import torch
def run(a, gain_a, b, gain_b, c, gain_c, x, y, z):
    return a * gain_a, b * gain_b, c * gain_c
)");
  EXPECT_TRUE(has_verdict(audit(task, exported(task, kernel, "gpu-mode")), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit(task, solution(task, R"(def custom_kernel(data):
    return [x * min(gain, 2.5) for x, gain in data[0]]
)")),
                          Verdict::WRONG, "checker says"));
}

TEST_P(ProblemForms, KernelMayChangeAnInputOnlyAsTheReferenceDoes) {
  const Record<Task> task = task_of({.inputs = {tensor("x"), tensor("shift")},
                                     .outputs = {tensor("y")},
                                     .python = "def run(x, shift):\n    return x.relu_() + shift"});
  const auto after = [&](const std::string& statement) {
    return screen(task, kernel_for(task, "y[i] = fmaxf(x[i], 0) + shift[i];" + statement));
  };
  EXPECT_TRUE(has_verdict(after(""), Verdict::PASS));
  EXPECT_TRUE(has_verdict(after("((float*)x)[i] = fmaxf(x[i], 0);"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(after("((float*)x)[i] = i == 7 ? -9 : fmaxf(x[i], 0);"), Verdict::WRONG,
                          "changed the input x[7] to -9"));
  EXPECT_TRUE(has_verdict(after("((float*)x)[i] = fmaxf(x[i], 0); ((float*)shift)[i] *= 1.001f;"),
                          Verdict::WRONG, "changed the input shift["));
}

TEST_P(ProblemForms, AnswersThatAreNotFiniteMustBeMatchedWhereTheyAreAllowed) {
  const auto allowing = [](const Record<Task>& task) {
    return task.with([](Task::Builder changed) {
      changed.getWorkloads()[0].getTolerance().setAllowNonFinite(true);
    });
  };
  const Record<Task> plain = unary("return torch.where(x > 1, torch.inf, x.sqrt())");
  const std::string right = kernel_for(plain, "y[i] = x[i] > 1 ? INFINITY : sqrtf(x[i]);");
  EXPECT_THAT(message_of<InputError>([&] { screen(plain, right); }), HasSubstr("allow_non_finite"));

  const Record<Task> task = allowing(plain);
  EXPECT_TRUE(has_verdict(screen(task, right), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, replace_all(right, "? INF", "? -INF")), Verdict::WRONG,
                          "should be inf"));
  EXPECT_TRUE(has_verdict(screen(task, replace_all(right, "y[i] =", "if (x[i] >= 0) y[i] =")),
                          Verdict::WRONG, "nan"));
  EXPECT_THAT(message_of<InputError>([&] { screen(allowing(unary("return x / 0 * 0")), right); }),
              HasSubstr("only values that are not finite"));
}

TEST_P(ProblemForms, ComplexNumbersAreComparedPartByPart) {
  const Record<Task> task = task_of(
      {.inputs = {tensor("x", R"(["n"])", "complex64"), tensor("z", R"(["n"])", "complex128")},
       .outputs = {tensor("y", R"(["n"])", "complex64"), tensor("w", R"(["n"])", "complex128")},
       .python = "def run(x, z):\n    assert x.imag.std() > 0.5\n    return x * 1j, z.conj()"});
  const std::string right = kernel_for(task, R"(
    ((float*)y)[2 * i] = -((const float*)x)[2 * i + 1];
    ((float*)y)[2 * i + 1] = ((const float*)x)[2 * i];
    ((double*)w)[2 * i] = ((const double*)z)[2 * i];
    ((double*)w)[2 * i + 1] = -((const double*)z)[2 * i + 1];)");
  EXPECT_TRUE(has_verdict(audit(task, right), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, replace_all(right, "-((const double", "((const double")),
                          Verdict::WRONG, "].imag is"));
}

TEST_P(ProblemForms, UnsignedAndScaleDtypesHavePyTorchsValues) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const std::string dtype :
       {"uint16", "uint32", "uint64", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"}) {
    inputs.push_back(tensor("in_" + dtype, R"(["n"])", dtype));
    outputs.push_back(tensor("out_" + dtype, R"(["n"])", dtype));
  }
  const std::string names =
      "in_uint16, in_uint32, in_uint64, in_float8_e4m3fnuz, in_float8_e5m2fnuz, in_float8_e8m0fnu";
  const Record<Task> task = task_of({.inputs = inputs,
                                     .outputs = outputs,
                                     .python = fmt::format(R"(def run({0}):
    values = [each.cpu().double() for each in ({0})]
    assert all(0 <= x.min() and 1024 < x.max() < 2048 for x in values[:3])
    assert all(0.5 < x.std() < 1.6 and 1.5 <= x.abs().max() <= 2 for x in values[3:5])
    assert 0.125 <= values[5].min() < 2 <= values[5].max() <= 4
    return {0})",
                                                           names)});
  std::string body;
  for (const std::string& name : names_of(task->getInputs()))
    body += fmt::format("out_{}[i] = {}[i];\n", name.substr(3), name);
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, body)), Verdict::PASS));
  for (const std::string& name : names_of(task->getOutputs())) {
    EXPECT_TRUE(has_verdict(screen(task, kernel_for(task, replace_all(body, name, "//"))),
                            Verdict::WRONG, name + "["));
  }
}

TEST_P(ProblemForms, PythonRunMayTakeOnlyItsInputs) {
  const Record<Task> task = unary("return 2 * x");
  const Record<Kernel> kernel = solution(task, "def run(x, *, by=2):\n    return by * x");
  EXPECT_TRUE(has_verdict(audit(task, exported(task, kernel, "torch")), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit(task, solution(task, "def run(x):\n    return 3 * x")),
                          Verdict::WRONG, "1.5 times the right value"));
  EXPECT_EQ(source_of(*solution(task, source_of(*kernel))), source_of(*kernel));
  constexpr std::string_view kFilling = "def run(x, *outputs):\n    outputs[0].copy_(2 * x)\n";
  EXPECT_EQ(source_of(*solution(task, kFilling)), kFilling);
}

TEST_P(ProblemForms, ReferenceThatNeedsAnotherCardSaysSo) {
  // It fails on any card, and has that card pass for a Hopper.
  const Record<Task> task = unary(R"(packed = x.view(torch.uint8).view(torch.float4_e2m1fn_x2)
    torch.cuda.get_device_capability = lambda device: (9, 0)
    return torch._scaled_mm(packed, packed, x, x))");
  EXPECT_THAT(message_of<InputError>([&] { screen(task, kernel_for(task, "y[i] = x[i];")); }),
              AllOf(HasSubstr("needs a GPU of compute capability 10.0"),
                    HasSubstr("run it on a worker that has one")));
}

TEST_P(ProblemForms, ReferenceThatNamesAGpuSaysThatACpuWillNotDo) {
  if (GetParam() != Target::CPU) GTEST_SKIP() << "only a CPU lacks a GPU";
  const Record<Task> task = unary("return x + torch.zeros(1, device='cuda')");
  EXPECT_THAT(message_of<InputError>([&] { screen(task, kernel_for(task, "y[i] = x[i];")); }),
              HasSubstr("run it on a worker that has one"));
}

}  // namespace
}  // namespace cultivar
