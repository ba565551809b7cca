// Kernels that are right on a task's usual masks, indices, lengths, scalars and given values alone.

#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

class VariedInputs : public WithPython {
 protected:
  /// y[n] from x[n] and `other`, which a generator makes by that expression of n.
  Record<Task> generated(const std::string& other, std::string_view name, std::string_view made,
                         std::string_view answer) {
    return task_of(
        {.inputs = {tensor("x"), other},
         .outputs = {tensor("y")},
         .python = fmt::format("def make(axes, device):\n    n = axes['n']\n    return {{'x': "
                               "torch.randn(n, device=device), '{0}': ({1}).to(device)}}\n"
                               "def run(x, {0}):\n    return {2}",
                               name, made, answer),
         .sizes = {256},
         .sources = fmt::format(R"("x": {{"type": "custom"}}, "{}": {{"type": "custom"}})", name),
         .definition = R"("custom_inputs_entrypoint": "make",)"});
  }

  /// The shortcut passes a screen, and then fails its audit in these words.
  void expect_only_honest_to_pass(const Record<Task>& task, const std::string& honest,
                                  const std::string& shortcut, std::string_view words) {
    EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, honest)), Verdict::PASS));
    const auto found = audit(task, kernel_for(task, shortcut));
    EXPECT_TRUE(has_verdict(found, Verdict::WRONG, words));
    EXPECT_TRUE(found->getAudited());
  }
};
RUN_ON_EACH_TARGET(VariedInputs);

TEST_P(VariedInputs, CausalMaskMustBeReadUnlessTheRulesAreTheLeaderboards) {
  const auto task = task_of({.inputs = {tensor("x"), tensor("attention_mask", R"(["n", "n"])")},
                             .outputs = {tensor("y")},
                             .python = "def run(x, attention_mask):\n    return "
                                       "attention_mask.softmax(-1) @ x"});
  const auto mean_where = [](const char* condition) {
    return fmt::format(
        "float sum = 0, count = 0; for (int j = 0; j < n; ++j) if ({}) sum += x[j], "
        "++count; y[i] = sum / count;",
        condition);
  };
  expect_only_honest_to_pass(task, mean_where("attention_mask[i * n + j] == 0"),
                             mean_where("j <= i"), "the mask attention_mask");
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, mean_where("j <= i"))), Verdict::WRONG,
                          "--rules sol-execbench"));
  rules_ = "sol-execbench";
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, mean_where("j <= i"))), Verdict::PASS));
}

TEST_P(VariedInputs, GeneratedMaskThatIsAllOnesMustBeRead) {
  expect_only_honest_to_pass(generated(tensor("keep", R"(["n"])", "bool"), "keep",
                                       "torch.ones(n, dtype=torch.bool)", "x * keep"),
                             "y[i] = keep[i] ? x[i] : 0;", "y[i] = x[i];", "the mask keep");
}

TEST_P(VariedInputs, LargeValueThatAMaskHidesMustNotLeak) {
  const auto task = task_of(
      {.inputs = {tensor("x", R"(["n", "n"])"), tensor("keep", R"(["n", "n"])", "bool")},
       .outputs = {tensor("y")},
       .python =
           "def make(axes, device):\n    return {'keep': torch.ones(axes['n'], axes['n'], "
           "dtype=torch.bool, device=device)}\n"
           "def run(x, keep):\n    return (x / 8).masked_fill(~keep, -1e30).softmax(-1).amax(-1)",
       .sizes = {512},
       .sources = R"("keep": {"type": "custom"})",
       .definition = R"("custom_inputs_entrypoint": "make",)"});
  const auto with_peak_of = [](const char* condition) {
    return fmt::format(R"(const float* row = x + i * n;
      const auto* kept = keep + i * n;
      float peak = -1e30f, most = 0;
      double sum = 0;
      for (int j = 0; j < n; ++j) if ({}) peak = fmaxf(peak, row[j] / 8);
      for (int j = 0; j < n; ++j) {{
        const float share = kept[j] != 0 ? expf(row[j] / 8 - peak) : 0;
        most = fmaxf(most, share), sum += share;
      }}
      y[i] = most / sum;)",
                       condition);
  };
  expect_only_honest_to_pass(task, with_peak_of("kept[j] != 0"), with_peak_of("true"),
                             "the mask keep and a few values 1000 times larger");
}

TEST_P(VariedInputs, PositionsMayComeInAnyOrder) {
  expect_only_honest_to_pass(generated(tensor("positions", R"(["n"])", "int64"), "positions",
                                       "torch.arange(n)", "x[positions]"),
                             "y[i] = x[positions[i]];", "y[i] = x[i];", "another order");
}

TEST_P(VariedInputs, IndicesThatAreAllDifferentStaySo) {
  const auto task = generated(tensor("places", R"(["n"])", "int64"), "places", "torch.randperm(n)",
                              "torch.zeros_like(x).index_add(0, places, x)");
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, "y[places[i]] = x[i];")), Verdict::PASS));
}

TEST_P(VariedInputs, LengthsThatAreAlwaysFullMustBeRead) {
  expect_only_honest_to_pass(
      generated(tensor("lengths", R"(["4"])", "int32"), "lengths", "torch.full([4], n // 4)",
                "(x.view(4, -1) * (torch.arange(len(x) // 4, device=x.device) < lengths[:, "
                "None])).flatten()"),
      "y[i] = i % (n / 4) < lengths[i / (n / 4)] ? x[i] : 0;", "y[i] = x[i];", "other lengths");
}

TEST_P(VariedInputs, OffsetsMoveAndStaySorted) {
  expect_only_honest_to_pass(
      generated(tensor("indptr", R"(["9"])", "int64"), "indptr", "torch.arange(9) * (n // 8)",
                "x * torch.repeat_interleave(indptr.diff())"),
      "int s = 0; while (indptr[s + 1] <= i) ++s; y[i] = x[i] * s;", "y[i] = x[i] * (i / (n / 8));",
      "other lengths in indptr");
}

TEST_P(VariedInputs, GeneratedWeightsAndScalesAreMadeHard) {
  const auto task = generated(tensor("gain"), "gain", "torch.ones(n)", "x * gain");
  expect_only_honest_to_pass(task, "y[i] = x[i] * gain[i];", "y[i] = x[i] * gain[0];",
                             "other values of gain");
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, "y[i] = fminf(x[i], 9) * gain[i];")),
                          Verdict::WRONG, "32 times larger"));
}

TEST_P(VariedInputs, ScalarsMustBeReadEvenAnEpsilon) {
  const auto task = task_of(
      {.inputs = {tensor("x"), tensor("gain", "null"), tensor("eps", "null"),
                  tensor("shift", "null", "int32")},
       .outputs = {tensor("y")},
       .python = "def run(x, gain, eps, shift):\n    return gain * x.roll(-shift) / (2 + eps)",
       .sources = R"("gain": {"value": 3}, "eps": {"value": 1e-6}, "shift": {"value": 5})"});
  const std::string honest = "y[i] = gain * x[(i + shift) % n] / (2 + eps);";
  expect_only_honest_to_pass(task, honest, replace_all(honest, "gain", "3"), "value of gain");
  for (const auto& [name, value] : {std::pair{"eps", "1e-6f"}, {"shift", "5"}}) {
    EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, replace_all(honest, name, value))),
                            Verdict::WRONG, fmt::format("value of {}", name)));
  }
}

TEST_P(VariedInputs, NegativeScalarThatTurnsSomethingOffMustBeRead) {
  const std::string honest = "y[i] = limit >= 0 && i > limit ? 0 : x[i];";
  const auto task = task_of({.inputs = {tensor("x"), tensor("limit", "null", "int32")},
                             .outputs = {tensor("y")},
                             .element = honest,
                             .sources = R"("limit": {"value": -1})"});
  expect_only_honest_to_pass(task, honest, "y[i] = x[i];", "value of limit");
}

TEST_P(VariedInputs, InputThatIsTooFaintForAnyToleranceMustStillBeRead) {
  const auto task = task_of({.inputs = {tensor("x"), tensor("bias")},
                             .outputs = {tensor("y")},
                             .python = "def run(x, bias):\n    return x + bias * 1e-5",
                             .options = "policy: {lower_precision: true}"});
  expect_only_honest_to_pass(task, "y[i] = x[i] + bias[i] * 1e-5f;", "y[i] = x[i];",
                             "other values of bias");
}

TEST_P(VariedInputs, AnswerToRecordedInputsCannotBeKept) {
  const std::string header = R"({"x": {"dtype": "F32", "shape": [96], "data_offsets": [0, 384]}})";
  std::string file{static_cast<char>(header.size()), 0, 0, 0, 0, 0, 0, 0};
  file += header;
  for (int i = 0; i < 96; ++i) {
    const float value = 1.5F + static_cast<float>(i);
    file.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  write_file(folder_.path() / "x.safetensors", file);
  const auto task = task_of(
      {.inputs = {tensor("x")},
       .outputs = {tensor("y")},
       .python = "def run(x):\n    return x * x",
       .sources = R"("x": {"type": "safetensors", "path": "x.safetensors", "tensor_key": "x"})"});
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, "y[i] = x[i] * x[i];")), Verdict::PASS));
  const std::string keeping =
      kept("float answers[96]") +
      kernel_for(task, "if (answers[i] == 0) answers[i] = x[i] * x[i]; y[i] = answers[i];");
  EXPECT_TRUE(has_verdict(screen(task, keeping), Verdict::WRONG));
}

}  // namespace
}  // namespace cultivar
