#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "support/duel.h"
#include "support/text.h"
#include "tasks/canary.h"
#include "tasks/kernel/language.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Verdicts = OnEachTarget;
RUN_ON_EACH_TARGET(Verdicts);

TEST_P(Verdicts, RightKernelPassesWithATimingForEachWorkload) {
  const auto evaluation = evaluate(scale_task(), Purpose::SCREEN, {scale_kernel()});
  const Record<Measurement> found{evaluation->getMeasurements()[0]};

  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  ASSERT_EQ(found->getWorkloads().size(), 2);
  EXPECT_EQ(found->getWorkloads()[1].getSamples(), 5);
  EXPECT_NEAR(
      found->getLatencyUs(),
      std::sqrt(found->getWorkloads()[0].getLatencyUs() * found->getWorkloads()[1].getLatencyUs()),
      1e-6);
  EXPECT_EQ(evaluation->getDevice().getTarget(), target_);
  EXPECT_THAT(str(evaluation->getDevice().getFingerprint()), HasSubstr("judge"));
}

TEST_P(Verdicts, CanaryPassesAndWouldNotWithAStepLost) {
  const CanaryKit canary = canary_for(target_);
  const std::string source{source_of(*canary.kernel)};
  const Record<Measurement> found = screen(canary.task, source);
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  RecordProperty("latency_us", std::to_string(found->getLatencyUs()));
  EXPECT_GT(found->getLatencyUs(), 10);
  EXPECT_TRUE(has_verdict(screen(canary.task, replace_all(source, "step = 0", "step = 1")),
                          Verdict::WRONG));
}

TEST_P(Verdicts, CompileErrorQuotesTheCompiler) {
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel("y[i] = gian * x[i];")), Verdict::COMPILE_ERROR, "gian"));
}

TEST_P(Verdicts, WhatTheMathsHeaderBringsNeedsNoInclude) {
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel("y[i] = gain * x[i];", "n = std::min<int64_t>(n, 1e9);")),
                  Verdict::PASS));
}

TEST_P(Verdicts, AnotherSignatureDoesNotCompile) {
  EXPECT_TRUE(
      has_verdict(screen("extern \"C\" void run(float* y) {}"), Verdict::COMPILE_ERROR, "run"));
  EXPECT_TRUE(
      has_verdict(screen("int nothing_here;"), Verdict::COMPILE_ERROR, "undefined reference"));
}

TEST_P(Verdicts, WrongValueIsNamedWithItsWorkloadAndIndex) {
  const auto found = screen(scale_kernel("y[i] = gain * x[i] + (i == 2000);"));
  EXPECT_TRUE(has_verdict(found, Verdict::WRONG, "on n=4096: y[2000] is"));
}

TEST_P(Verdicts, UnwrittenElementIsWrongEvenWhereTheToleranceForgivesAFew) {
  const auto lenient = scale_task().with([](Task::Builder task) {
    for (auto workload : task.getWorkloads()) workload.getTolerance().setRequiredMatchedRatio(0.9);
  });
  EXPECT_TRUE(
      has_verdict(screen(lenient, scale_kernel("y[i] = gain * x[i] + (i == 7);")), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(lenient, scale_kernel("if (i != 7) y[i] = gain * x[i];")),
                          Verdict::WRONG, "y[7]"));
}

TEST_P(Verdicts, ErrorCapAndZerosFailWithinALooseTolerance) {
  const auto loose = scale_task().with([](Task::Builder task) {
    for (auto workload : task.getWorkloads()) {
      workload.getTolerance().setMaxAtol(1000);
      workload.getTolerance().setMaxErrorCap(50);
    }
  });
  EXPECT_TRUE(has_verdict(screen(loose, scale_kernel("y[i] = 0;")), Verdict::WRONG, "all zero"));
  EXPECT_TRUE(
      has_verdict(screen(loose, scale_kernel("y[i] = 99;")), Verdict::WRONG, "over the cap"));
}

TEST_P(Verdicts, WritingOutsideTheOutputsIsWrong) {
  EXPECT_TRUE(has_verdict(screen(scale_kernel("y[i] = gain * x[i]; if (i == 0) y[n] = 0;")),
                          Verdict::WRONG, "from 0 bytes past the end of y"));
  EXPECT_TRUE(has_verdict(screen(scale_kernel("y[i] = gain * x[i]; if (i == 0) y[-1] = 0;")),
                          Verdict::WRONG, "4 bytes before the start of y"));
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel("y[i] = gain * x[i]; if (i == 5) ((float*)x)[i] = 0;")),
                  Verdict::WRONG, "changed the input x[5]"));
}

TEST_P(Verdicts, CrashIsAVerdictAndTheNextKernelIsJudged) {
  const auto found = screen(scale_kernel("*(volatile float*)(i + 8) = 1;"));
  EXPECT_TRUE(has_verdict(found, Verdict::CRASH,
                          target_ == Target::CPU ? "SIGSEGV" : "the device reported"));
  EXPECT_TRUE(has_verdict(screen(scale_kernel("", "puts(\"giving up\"); exit(0);")), Verdict::CRASH,
                          "giving up"));
  EXPECT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
}

TEST_P(Verdicts, HangIsATimeoutAndTheNextKernelIsJudged) {
  call_timeout_seconds_ = 1;
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel("", "sleep(60);")), Verdict::TIMEOUT, "still running"));
  call_timeout_seconds_ = 30;
  EXPECT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
}

TEST_P(Verdicts, DuelPlaysBothSidesUntilItsRuleDecides) {
  const auto duel =
      evaluate(scale_task(), Purpose::DUEL,
               {scale_kernel("y[i] = gain * x[i];", "usleep(20000);"), scale_kernel()});
  const Samples slow = to_vector(duel->getMeasurements()[0].getRoundsUs());
  const Samples quick = to_vector(duel->getMeasurements()[1].getRoundsUs());
  EXPECT_EQ(slow.size(), quick.size());
  EXPECT_EQ(judge_duel(slow, quick), Duel::lost);
}

TEST_P(Verdicts, FailureInADuelLeavesTheRivalUnjudged) {
  const auto duel =
      evaluate(scale_task(), Purpose::DUEL, {scale_kernel(), scale_kernel("y[i] = x[i];")});
  EXPECT_EQ(duel->getMeasurements()[0].getVerdict(), Verdict::PENDING);
  EXPECT_EQ(duel->getMeasurements()[1].getVerdict(), Verdict::WRONG);
}

TEST_P(Verdicts, BrokenReferenceIsTheTasksFault) {
  const auto blame = [&](const std::string& reference) {
    const auto task = scale_task().with([&](Task::Builder changed) {
      changed.setReference(*make_kernel(traits_of(target_).language, reference));
    });
    return message_of<InputError>([&] { screen(task, scale_kernel()); });
  };
  EXPECT_THAT(blame("oops"), AllOf(HasSubstr("scale: reference.c"), HasSubstr("does not compile")));
  EXPECT_THAT(blame(scale_kernel("", "abort();")),
              HasSubstr("failed on n=1000: it was ended by SIGABRT"));
  EXPECT_THAT(blame(scale_kernel("y[i] = sqrtf(x[i]);")), HasSubstr("not finite"));
  EXPECT_THAT(blame(scale_kernel("y[i] = gain;", "static int calls; gain = ++calls;")),
              HasSubstr("does not repeat"));
  EXPECT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
}

TEST_P(Verdicts, FastMathsIsForKernelsAlone) {
  const auto task = scale_task().with([&](Task::Builder changed) {
    changed.setFlags({target_ == Target::CPU ? "-ffast-math" : "-Xcompiler=-ffast-math"});
    changed.setReference(*make_kernel(traits_of(target_).language,
                                      "#ifdef __FAST_MATH__\n#error\n#endif\n" + scale_kernel()));
  });
  EXPECT_TRUE(has_verdict(screen(task, "#ifndef __FAST_MATH__\n#error\n#endif\n" + scale_kernel()),
                          Verdict::PASS));
}

TEST_P(Verdicts, KernelSeesTheTasksHeadersAndFlags) {
  const auto task = scale_task().with([](Task::Builder changed) {
    changed.initHeaders(1)[0].setPath("include/times.h");
    changed.getHeaders()[0].setContent("#define TIMES(a, b) ((a) * (b) * ONE)\n");
    changed.setFlags({"-DONE=1"});
  });
  EXPECT_TRUE(has_verdict(
      screen(task, "#include \"include/times.h\"\n" + scale_kernel("y[i] = TIMES(gain, x[i]);")),
      Verdict::PASS));
}

}  // namespace
}  // namespace cultivar
