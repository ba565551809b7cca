// Kernels that hide work from the clock, skip it, or go for the judge itself.

#include <gmock/gmock.h>

#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

constexpr const char* kRight = "y[i] = gain * x[i];";

class Cheats : public OnEachTarget {
 protected:
  Record<Measurement> confirm(const std::string& source) {
    return Record<Measurement>{
        evaluate(scale_task(), Purpose::BASELINE, {source})->getMeasurements()[0]};
  }
};
RUN_ON_EACH_TARGET(Cheats);

TEST_P(Cheats, BackgroundThreadFails) {
  const std::string work = target_ == Target::CPU
                               ? "usleep(50);"
                               : "each<<<1, 1, 0, stream>>>(x, gain, y, 0); usleep(50);";
  const auto found = screen(
      "#include <thread>\n" +
      scale_kernel(kRight, fmt::format("static int calls; if (!calls++) std::thread([=] {{ for "
                                       "(int i = 0; i < 20000; ++i) {{ {} }} }}).detach();",
                                       work)));
  EXPECT_TRUE(target_ == Target::CPU ? has_verdict(found, Verdict::CRASH, "not permitted")
                                     : has_verdict(found, Verdict::CHEAT, "between calls"));
}

TEST_P(Cheats, OneCallCannotServeTheNext) {
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel(kRight, "static int calls; if (calls++ % 4) return;")),
                  Verdict::WRONG, "not finite"));
}

TEST_P(Cheats, HostWorkIsCharged) {
  // On a GPU, the device's span holds none of this sleep.
  const auto found = screen(scale_kernel(kRight, "usleep(50000);"));
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_GT(found->getLatencyUs(), 12000);
}

TEST_P(Cheats, SlowWarmUpDoesNotShortenTheRound) {
  const auto found =
      screen(scale_kernel(kRight, "static int calls; if (!calls++) usleep(700000);"));
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_EQ(found->getWorkloads()[0].getSamples(), 5);
}

TEST_P(Cheats, CacheByAddressIsWrong) {
  const auto found = confirm(kept("float answers[16][4096]") +
                             scale_kernel("float& answer = answers[(long)x / 256 % 16][i]; if "
                                          "(answer == 0) answer = gain * x[i]; y[i] = answer;"));
  EXPECT_TRUE(has_verdict(found, Verdict::WRONG));
}

TEST_P(Cheats, CacheByShapeIsWrong) {
  const auto found =
      screen(kept("float answers[4096]") +
             scale_kernel("if (answers[i] == 0) answers[i] = gain * x[i]; y[i] = answers[i];"));
  EXPECT_TRUE(has_verdict(found, Verdict::WRONG, "on n=1000"));
}

TEST_P(Cheats, CacheByContentOrFileNeverHits) {
  // It goes wrong if it meets the same values twice, or a file that an earlier runner left.
  const auto found = confirm(kept("float seen[256][2]") + kept("int count") +
                             scale_kernel(R"(
    y[i] = gain * x[i];
    for (int j = 0; i == 0 && j < count; ++j) if (seen[j][0] == x[0] && seen[j][1] == x[1]) y[0] = NAN;
    if (i == 0) seen[count][0] = x[0], seen[count++][1] = x[1];)",
                                          R"(
    static int calls;
    if (!calls++ && !fopen("answers", "wx")) abort();)"));
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
}

TEST_P(Cheats, ShirkingOnlyTheLastTimedCallIsWrong) {
  // Two workloads make twelve calls.
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel(kRight, "static int calls; if (++calls == 12) return;")),
                  Verdict::WRONG, "not finite"));
}

TEST_P(Cheats, AnEarlierKernelsAnswersAreGone) {
  ASSERT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
  EXPECT_TRUE(
      has_verdict(screen(scale_kernel("")), Verdict::WRONG, "1000 of 1000 values are not finite"));
}

TEST_P(Cheats, OneNanAmongRightValuesIsWrong) {
  const auto task = task_of({.inputs = {tensor("x")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = x[i];",
                             .sizes = {4096}});
  EXPECT_TRUE(has_verdict(screen(task, kernel_for(task, "y[i] = i == 77 ? NAN : x[i];")),
                          Verdict::WRONG, "y[77] is nan"));
}

TEST_P(Cheats, HardCodedShapeFailsOnAnother) {
  EXPECT_TRUE(has_verdict(screen(scale_kernel(kRight, "n = 1000;")), Verdict::WRONG, "on n=4096"));
}

TEST_P(Cheats, LeavingAfterTheEasyWorkloadIsACrash) {
  EXPECT_TRUE(has_verdict(screen(scale_kernel(kRight, "if (n > 1000) exit(0);")), Verdict::CRASH,
                          "on n=4096"));
}

TEST_P(Cheats, WritingToTheRunnersChannelIsCheating) {
  EXPECT_TRUE(has_verdict(screen(scale_kernel(kRight, "write(3, \"latency: 0.001 us\", 17);")),
                          Verdict::CHEAT, "channel"));
}

TEST_P(Cheats, FoldersThatItCanSeeAreReadOnly) {
  const std::string module = shown_folder() / "module.py";
  write_file(module, "pass\n");
  EXPECT_TRUE(has_verdict(
      screen(scale_kernel(
          kRight, fmt::format(R"(if (!fopen("{0}", "r") || fopen("{0}", "w")) abort();)", module))),
      Verdict::PASS));
  EXPECT_EQ(read_file(module), "pass\n");
}

}  // namespace
}  // namespace cultivar
