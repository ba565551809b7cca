#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/signature.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class PythonReference : public WithPython {
 protected:
  Record<Task> task_of(const std::vector<std::string>& inputs,
                       const std::vector<std::string>& outputs, const std::string& python,
                       const std::string& sources = "", const std::string& more = "") {
    return Rig::task_of({.inputs = inputs,
                         .outputs = outputs,
                         .python = python,
                         .sources = sources,
                         .definition = more});
  }

  /// A kernel whose `body` can use copy(to, from, bytes) on any target.
  [[nodiscard]] std::string kernel_of(const Record<Task>& task, std::string_view body) const {
    const char* copy = target_ == Target::CPU
                           ? "memcpy(to, from, bytes)"
                           : "cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)";
    return fmt::format("{}\n#include <string.h>\n#define copy(to, from, bytes) {}\n{} {{\n{}\n}}\n",
                       includes_of(*task, target_), copy, signature_of(*task, target_), body);
  }
};
RUN_ON_EACH_TARGET(PythonReference);

TEST_P(PythonReference, FingerprintHasTheVersionOfPyTorch) {
  const auto survey = evaluate(scale_task(), Purpose::SURVEY, {});
  EXPECT_THAT(str(survey->getDevice().getFingerprint()), HasSubstr(" torch 2."));
}

TEST_P(PythonReference, EveryDtypeGoesInAndComesBack) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> names;
  std::string body;
  for (const std::string dtype :
       {"float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1",
        "int64", "int32", "int16", "int8", "bool"}) {
    names.push_back("in_" + dtype);
    // A random FP4 input is declared in values, and an output in bytes.
    inputs.push_back(
        tensor(names.back(), dtype == "float4_e2m1" ? R"(["twice"])" : R"(["n"])", dtype));
    outputs.push_back(tensor("out_" + dtype, R"(["n"])", dtype));
    body += fmt::format("copy(out_{0}, in_{0}, n * sizeof *in_{0});\n", dtype);
  }
  const auto task = task_of(inputs, outputs,
                            fmt::format(R"(
def run({0}):
    for x in (in_float64, in_float32, in_float16, in_bfloat16, in_float8_e4m3fn, in_float8_e5m2):
        assert 0.5 < x.float().std() < 1.6 and x.float().min() < -0.5
    assert in_float8_e4m3fn.float().abs().max() <= 2
    assert -1024 <= in_int64.min() < -256 and 256 < in_int16.max() < 1024
    assert 10 < in_bool.sum() < 86
    return {0})",
                                        join(names, ", ")));

  EXPECT_TRUE(has_verdict(screen(task, kernel_of(task, body)), Verdict::PASS));
  for (const std::string& name : names) {
    const std::string output = "out_" + name.substr(3);
    const std::string shirking = replace_all(body, fmt::format("copy({},", output), "//");
    EXPECT_TRUE(has_verdict(screen(task, kernel_of(task, shirking)), Verdict::WRONG, output + "["));
  }
}

TEST_P(PythonReference, OnACpuItIsTimedOnInputsThatItHasNotMet) {
  if (target_ != Target::CPU) GTEST_SKIP() << "a GPU learns no branches";
  const auto task = task_of({tensor("x")}, {tensor("y")}, R"(
import time
met = set()
def run(x):
    if x.sum().item() not in met:
        met.add(x.sum().item())
        time.sleep(0.005)
    return 2 * x)");
  EXPECT_GT(evaluate(task, Purpose::BASELINE, {""})->getMeasurements()[0].getLatencyUs(), 5000);
}

TEST_P(PythonReference, InputsFollowTheirNames) {
  std::vector<std::string> inputs;
  const std::vector<std::string> names{"x",      "norm_weight", "norm_bias",    "causal_mask",
                                       "x_mask", "cos",         "sin",          "rstd",
                                       "A",      "A_cumsum",    "attn_weights", "up_proj"};
  inputs.reserve(names.size());
  for (const std::string& name : names) inputs.push_back(tensor(name, R"(["2", "n", "n"])"));
  const auto task = task_of(inputs, {tensor("y", R"(["2", "n", "n"])")},
                            fmt::format(R"(
def run({}):
    assert (norm_weight == 1).all() and (norm_bias == 0).all()
    assert (causal_mask == torch.full_like(x, torch.finfo(x.dtype).min).triu(1)).all()
    assert x_mask.unique().tolist() == [0, 1]
    assert abs(cos.mean() - 0.607) < 0.03 and abs(sin.mean()) < 0.04
    assert 0.1 <= rstd.min() < 0.11 and -1 <= A.min() < -0.99 and A.max() < 0
    assert (A_cumsum.diff() <= 0).all() and (A_cumsum.diff() >= -0.1001).all()
    assert ((attn_weights.sum(-1) - 1).abs() < 1e-4).all()
    assert abs(up_proj.std() * 96 ** 0.5 - 1) < 0.05
    return x)",
                                        join(names, ", ")));

  EXPECT_TRUE(
      has_verdict(screen(task, kernel_of(task, "copy(y, x, 2 * n * n * 4);")), Verdict::PASS));
}

TEST_P(PythonReference, CustomInputsAndScalarsReachBothSides) {
  const auto task = task_of(
      {tensor("x", R"(["twice"])"), tensor("start", "null", "int32"), tensor("gain", "null")},
      {tensor("y", R"(["n"])"), tensor("echo", "null")}, R"(
def make(axes, device):
    start = int(torch.randint(axes['n'], ()))
    return dict(x=torch.randn(axes['twice'], device=device), start=start, gain=start + 0.5)

def run(x, start, gain):
    assert type(start) is int and type(gain) is float
    y = x[start : start + len(x) // 2].clone()
    x.zero_()
    return dict(echo=gain, y=y))",
      R"("x": {"type": "custom"}, "start": {"type": "custom"}, "gain": {"type": "custom"})",
      R"("custom_inputs_entrypoint": "make",)");

  EXPECT_TRUE(
      has_verdict(screen(task, kernel_of(task, "copy(y, x + start, n * 4); copy(echo, &gain, 4);")),
                  Verdict::PASS));
}

TEST_P(PythonReference, StoredInputComesFromItsFile) {
  const std::string header = R"({"table": {"dtype": "I8", "shape": [4], "data_offsets": [0, 4]}})";
  const std::string length{static_cast<char>(header.size()), 0, 0, 0, 0, 0, 0, 0};
  write_file(folder_.path() / "t.safetensors", length + header + "abcd");
  const auto task =
      task_of({tensor("x", R"(["4"])", "int8")}, {tensor("y", R"(["4"])", "int8")},
              "def run(x):\n    return x",
              R"("x": {"type": "safetensors", "path": "t.safetensors", "tensor_key": "table"})");

  EXPECT_TRUE(has_verdict(screen(task, kernel_of(task, "copy(y, \"abcd\", 4);")), Verdict::PASS));
}

TEST_P(PythonReference, OneThatFailsIsRefusedWithItsLine) {
  const auto blame = [&](const std::string& python) {
    const auto task = task_of({tensor("x", R"(["n"])")}, {tensor("y", R"(["n"])")}, python);
    return message_of<InputError>([&] { evaluate(task, Purpose::BASELINE, {""}); });
  };
  EXPECT_THAT(
      blame("def run(x):\n    return x.sofmax()"),
      AllOf(HasSubstr("definition.json"), HasSubstr("AttributeError"), HasSubstr("line 3")));
  EXPECT_THAT(blame("def run(x):\n    return x[1:]"),
              HasSubstr("shape [95], but the definition says [96]"));
  EXPECT_THAT(blame("def run(x):\n    return torch.dropout(x, 0.5, True)"),
              HasSubstr("does not repeat"));
}

}  // namespace
}  // namespace cultivar
