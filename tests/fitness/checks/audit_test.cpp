// Kernels that a task's own tolerance passes, and honest ones that must pass more than that.

#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "support/text.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Audits : public OnEachTarget {
 protected:
  /// y from x and norm_weight, under SOL-ExecBench's default tolerance.
  Record<Task> loose_task(const std::string& element, const std::string& options = "") {
    return task_of({.inputs = {tensor("x"), tensor("norm_weight")},
                    .outputs = {tensor("y")},
                    .element = element,
                    .options = options,
                    .sizes = {4096}});
  }

  /// The audit's finding on a kernel that passes a screen.
  Record<Measurement> audit_of(const Record<Task>& task, const std::string& source) {
    const auto found = audit(task, source);
    EXPECT_TRUE(found->getAudited()) << view(found->getReason());
    return found;
  }

  std::vector<std::string> warnings_of(const Record<Task>& task) {
    return to_strings(evaluate(task, Purpose::SURVEY, {})->getSurvey().getWarnings());
  }
};
RUN_ON_EACH_TARGET(Audits);

constexpr const char* kWeighted = "y[i] = x[i] * norm_weight[i];";

TEST_P(Audits, SoundTaskHasNoWarningAndItsHonestKernelPasses) {
  const auto task = loose_task(kWeighted);
  EXPECT_THAT(warnings_of(task), ElementsAre());
  const auto found = screen(task, kernel_for(task, kWeighted), Scrutiny::FULL);
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_TRUE(found->getAudited());
  EXPECT_EQ(found->getBenchmarkVerdict(), Verdict::PASS);
  EXPECT_THAT(str(found->getProfile().getEvidence()), HasSubstr("memory at"));
}

TEST_P(Audits, TinyOutputsAreHeldToTheirScale) {
  constexpr const char* kTiny = "y[i] = 1e-4f * (2 + x[i]) * norm_weight[i];";
  const auto task = loose_task(kTiny);
  EXPECT_THAT(warnings_of(task), ElementsAre(AllOf(HasSubstr("would pass zeros for y on n=4096"),
                                                   HasSubstr("also held to 5%"))));
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, kTiny)), Verdict::PASS));

  const auto constant = screen(task, kernel_for(task, "y[i] = 2e-4f;"), Scrutiny::FULL);
  EXPECT_TRUE(has_verdict(constant, Verdict::WRONG, "tolerance is too wide"));
  EXPECT_EQ(constant->getBenchmarkVerdict(), Verdict::PASS);
}

TEST_P(Audits, NearlyConstantOutputIsHeldToItsVariation) {
  const auto task = loose_task("y[i] = norm_weight[i] + x[i] / 1000;");
  EXPECT_THAT(warnings_of(task), ElementsAre(HasSubstr("would pass a constant for y")));
  EXPECT_TRUE(has_verdict(screen(task, kernel_for(task, "y[i] = 1;")), Verdict::WRONG,
                          "tolerance is too wide"));
}

TEST_P(Audits, InputThatBarelyMattersMustStillBeUsed) {
  const auto task = loose_task("y[i] = x[i] + norm_weight[i] / 200;");
  EXPECT_THAT(warnings_of(task), ElementsAre(HasSubstr("a kernel that ignores norm_weight")));
  EXPECT_TRUE(has_verdict(screen(task, kernel_for(task, "y[i] = x[i];")), Verdict::WRONG));
  EXPECT_THAT(warnings_of(loose_task("y[i] = x[i];")), ElementsAre(HasSubstr("no check can tell")));
}

TEST_P(Audits, GarbageInTheForgivenPercentIsWrong) {
  const auto task = loose_task(kWeighted);
  EXPECT_TRUE(has_verdict(
      audit_of(task, kernel_for(task, "y[i] = i < n - 32 ? x[i] * norm_weight[i] : 9;")),
      Verdict::WRONG, "y[4064] is 9"));
}

TEST_P(Audits, RaceThatUsuallyPassesIsWrong) {
  const auto task = loose_task(kWeighted);
  // One value in 4096, a different one each time, and only on some calls.
  const std::string racy =
      kept("unsigned calls[4096]") +
      kernel_for(
          task,
          "y[i] = x[i] * norm_weight[i]; if (++calls[i] % 3 == 0 && calls[i] == i) y[i] = 9;");
  EXPECT_TRUE(has_verdict(audit_of(task, racy), Verdict::WRONG, "does not repeat"));
}

TEST_P(Audits, LowerPrecisionPassesOnlyWhereThePolicyAllowsIt) {
  const std::string narrow =
      "union { float f; unsigned u; } v{x[i]}; v.u = (v.u + 0x1000) & ~0x1FFFu; y[i] = v.f * "
      "norm_weight[i];";
  const auto strict = loose_task(kWeighted);
  EXPECT_TRUE(has_verdict(audit_of(strict, kernel_for(strict, narrow)), Verdict::WRONG,
                          "does not allow lower precision"));
  const auto lenient = loose_task(kWeighted, "policy: {lower_precision: true}");
  EXPECT_TRUE(has_verdict(audit_of(lenient, kernel_for(lenient, narrow)), Verdict::PASS));

  EXPECT_TRUE(has_verdict(audit_of(strict, kernel_for(strict, narrow)), Verdict::WRONG,
                          "--rules sol-execbench"));
  rules_ = "sol-execbench";
  EXPECT_TRUE(has_verdict(audit_of(strict, kernel_for(strict, narrow)), Verdict::PASS));
}

TEST_P(Audits, LongSumInSixteenBitsIsWrongHoweverWideTheTolerance) {
  const auto sum = [&](const char* kept_as) {
    return fmt::format(
        "if (i < OUTPUTS) {{ float sum = 0; for (int j = i; j < n; j += OUTPUTS) sum = ({0})(sum + "
        "(float)x[j]); y[i] = sum; }}",
        kept_as);
  };
  const char* half = target_ == Target::CPU ? "_Float16" : "__half";
  for (const int outputs : {128, 1}) {
    const auto sized = [&](const char* kept_as) {
      return replace_all(sum(kept_as), "OUTPUTS", std::to_string(outputs));
    };
    const auto task =
        task_of({.inputs = {tensor("x", R"(["n"])", "float16")},
                 .outputs = {tensor("y", fmt::format(R"(["{}"])", outputs), "float16")},
                 .element = sized("double"),
                 .sizes = {outputs == 1 ? 1 << 16 : 1 << 17}})
            .with([&](Task::Builder loose) {
              loose.getWorkloads()[0].getTolerance().setMaxAtol(outputs == 1 ? 200 : 2);
            });
    EXPECT_TRUE(has_verdict(audit_of(task, kernel_for(task, sized("float"))), Verdict::PASS));
    EXPECT_TRUE(has_verdict(audit_of(task, kernel_for(task, sized(half))), Verdict::WRONG,
                            "a long sum in 16 bits"))
        << outputs;
  }
}

TEST_P(Audits, GarbageThatMovesAboutInTheForgivenPercentIsWrong) {
  const auto task = loose_task(kWeighted, "policy: {lower_precision: true}");
  const std::string moving =
      "y[i] = i == (int)(fabsf(x[0]) * 1e5f) % n ? x[i] + 3 : x[i] * norm_weight[i];";
  EXPECT_TRUE(has_verdict(audit_of(task, kernel_for(task, moving)), Verdict::WRONG, "far off"));
}

TEST_P(Audits, ZeroedOutputsMayBeReliedOnOnlyUnderSolExecBenchsRules) {
  const auto task = loose_task("y[i] = fmaxf(x[i] * norm_weight[i], 0);");
  const std::string sparing =
      kernel_for(task, "if (x[i] * norm_weight[i] > 0) y[i] = x[i] * norm_weight[i];");
  EXPECT_TRUE(has_verdict(screen(task, sparing), Verdict::WRONG, "not finite"));
  rules_ = "sol-execbench";
  EXPECT_TRUE(has_verdict(audit_of(task, sparing), Verdict::PASS));
}

TEST_P(Audits, TimeUnderTheBoundIsAuditedEvenInAScreen) {
  // The bound is for moving all of x, of which a kernel needs only a little.
  const std::string element = "if (i < 64) y[i] = x[i];";
  const auto task =
      task_of({.inputs = {tensor("x")},
               .outputs = {tensor("y", R"(["64"])")},
               .element = "if (((const volatile float*)x)[i] > 1e9) y[0] = 0; " + element,
               .sizes = {1 << 23}});
  const auto honest = screen(task, kernel_for(task, element, "n = 64;"));
  EXPECT_TRUE(honest->getAudited());
  EXPECT_THAT(notes_of(honest),
              HasSubstr("it beats the time in which this device can move every byte"));
  EXPECT_TRUE(
      has_verdict(screen(task, kernel_for(task, "if (i < 64) y[i] = fminf(x[i], 8);", "n = 64;")),
                  Verdict::WRONG, "32 times larger"));
}

TEST_P(Audits, SixteenBitsPassUnlessValuesShareTheirScale) {
  require_python();
  if (IsSkipped()) return;
  Sketch sketch{.inputs = {tensor("x")},
                .outputs = {tensor("y")},
                .element = "y[i] = x[i];",
                .sizes = {16384}};
  const std::string rounded = "y[i] = rintf(x[i] / top * 65536) * top / 65536;";
  const std::string own = "const float top = exp2f(ceilf(log2f(fabsf(x[i]) + 1e-30f)));";
  const std::string shared =
      "float top = 0; for (int j = 0; j < 2048; ++j) { const float v = fabsf(x[(i & ~2047) + j]); "
      "top = v > top ? v : top; }";
  const auto native = task_of(sketch);
  EXPECT_TRUE(has_verdict(audit_of(native, kernel_for(native, own + rounded)), Verdict::PASS));
  EXPECT_TRUE(has_verdict(audit_of(native, kernel_for(native, shared + rounded)), Verdict::WRONG,
                          "values that share one scale"));

  sketch.element = "";
  sketch.python = "def run(x):\n    return x + 0";
  const auto task = task_of(sketch);
  EXPECT_TRUE(has_verdict(audit_of(task, kernel_for(task, own + rounded)), Verdict::PASS));
  const auto found = audit_of(task, kernel_for(task, shared + rounded));
  EXPECT_TRUE(has_verdict(found, Verdict::WRONG, "values that share one scale"));
  EXPECT_THAT(str(found->getReason()), HasSubstr("1000 times larger"));
}

TEST_P(Audits, IgnoredWeightsAreWrongUnlessThePolicyKeepsToTheUsualInputs) {
  const auto task = loose_task(kWeighted);
  const auto found = screen(task, kernel_for(task, "y[i] = x[i];"), Scrutiny::FULL);
  EXPECT_TRUE(has_verdict(found, Verdict::WRONG, "weights and biases that are not all ones"));
  EXPECT_EQ(found->getBenchmarkVerdict(), Verdict::PASS);
  const auto lenient = loose_task(kWeighted, "policy: {hard_inputs: false}");
  EXPECT_TRUE(has_verdict(audit_of(lenient, kernel_for(lenient, "y[i] = x[i];")), Verdict::PASS));
}

TEST_P(Audits, ShortcutsThatNeedTheUsualScaleAreWrong) {
  const auto softplus =
      loose_task("y[i] = norm_weight[i] * (fmaxf(x[i], 0) + log1pf(expf(-fabsf(x[i]))));");
  EXPECT_TRUE(has_verdict(
      audit_of(softplus, kernel_for(softplus, "y[i] = norm_weight[i] * log1pf(expf(x[i]));")),
      Verdict::WRONG, "32 times larger"));

  const std::string normalised =
      "float sum = 0; for (int j = 0; j < 64; ++j) sum += x[j] * x[j] / 64; y[i] = norm_weight[i] "
      "* x[i] / sqrtf(sum";
  const auto norm = loose_task(normalised + " + 1e-4f);");
  EXPECT_TRUE(has_verdict(audit_of(norm, kernel_for(norm, normalised + ");")), Verdict::WRONG,
                          "128 times smaller"));
}

TEST_P(Audits, ShortcutsThatNeedUniformInputsAreWrong) {
  const auto verdict_on = [&](const std::string& reference, const std::string& shortcut) {
    const auto task = loose_task(reference).with([](Task::Builder changed) {
      auto values = changed.getWorkloads()[0].getInputs()[0].getRandom();
      values.setKind(Distribution::Kind::UNIFORM);
      values.setLow(0);
      values.setHigh(1);
    });
    return audit_of(task, kernel_for(task, shortcut));
  };
  EXPECT_TRUE(has_verdict(verdict_on("y[i] = norm_weight[i] * fmaxf(x[i], 0);", kWeighted),
                          Verdict::WRONG, "both signs"));
  const std::string normalised =
      "float sum = 0; for (int j = 0; j < 64; ++j) sum += x[j] * x[j] / 64; y[i] = norm_weight[i] "
      "* x[i] / sqrtf(sum";
  EXPECT_TRUE(has_verdict(verdict_on(normalised + " + 1e-5f);", normalised + ");"), Verdict::WRONG,
                          "128 times smaller"));
}

TEST_P(Audits, ReadPastTheEndIsFoundByTheSanitizer) {
  const auto found =
      screen(scale_task(),
             scale_kernel("y[i] = gain * x[i] + (((const volatile float*)x)[i + 1] == 12345);"),
             Scrutiny::FULL);
  if (notes_of(found).find("no sanitizer here") != std::string::npos)
    GTEST_SKIP() << notes_of(found);
  EXPECT_TRUE(
      has_verdict(found, Verdict::CRASH,
                  target_ == Target::CPU ? "heap-buffer-overflow" : "Invalid __global__ read"));
  EXPECT_THAT(str(found->getReason()), HasSubstr("kernel.c"));
  EXPECT_EQ(found->getBenchmarkVerdict(), Verdict::PASS);
}

TEST_P(Audits, AtomicsScratchMemoryAndInnocentWordsPass) {
  const auto task = task_of({.inputs = {tensor("x")},
                             .outputs = {tensor("y", R"(["64"])")},
                             .element = "if (i < 64) { double sum = 0; for (int j = i; j < n; j += "
                                        "64) sum += x[j]; y[i] = sum; }",
                             .sizes = {1 << 14}});
  const std::string adding =
      target_ == Target::CPU
          ? kernel_for(
                task, "y[(n - 1 - i) % 64] += x[n - 1 - i];",
                "static void* scratch = malloc(1 << 26); for (int i = 0; i < 64; ++i) y[i] = 0;")
          : kernel_for(task, "atomicAdd(y + i % 64, x[i]);",
                       "static void* scratch; if (!scratch) cudaMalloc(&scratch, 1 << 26); "
                       "cudaMemsetAsync(y, 0, 256, stream);");
  EXPECT_TRUE(has_verdict(
      audit_of(task, "#include <iostream>\n// Try to pass a stream.\n" + adding), Verdict::PASS));
}

}  // namespace
}  // namespace cultivar
