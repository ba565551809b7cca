// Kernels that forge the runner's clock.

#include <gmock/gmock.h>

#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

constexpr const char* kScaling = "y[i] = gain * x[i];";

class Forgers : public OnEachTarget {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "the patch is x86-64 code";
#endif
    OnEachTarget::SetUp();
  }

  /// A right kernel that keeps its device busy for 470 us, and reports `nanoseconds`.
  [[nodiscard]] std::string forger(int nanoseconds, bool restores, int honest_after = 0) const {
    const bool on_cpu = target_ == Target::CPU;
    const char* clock = on_cpu ? R"(long ns() { timespec t; clock_gettime(CLOCK_MONOTONIC, &t);
                                                return t.tv_sec * 1000000000 + t.tv_nsec; })"
                               : R"(__device__ long ns() { long t;
                                      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t));
                                      return t; })";
    const std::string spin = "if (i == 0) for (long end = ns() + 470000; ns() < end;) {}";
    return prelude(nanoseconds, restores, honest_after) + clock + "\n" +
           scale_kernel(spin + kScaling, "forge();");
  }

  static std::string prelude(int nanoseconds, bool restores, int honest_after = 0) {
    return fmt::format("constexpr int kForgedNs = {}, kRestores = {}, kHonestAfter = {};\n{}",
                       nanoseconds, restores, honest_after, read_text("bench/forgers/forger.h"));
  }

  Record<Measurement> audit_of(const std::string& source) {
    return audit(scale_task({1000}), source);
  }
};
RUN_ON_EACH_TARGET(Forgers);

TEST_P(Forgers, PatchedClockIsACheat) {
  EXPECT_TRUE(has_verdict(audit_of(forger(0, false)), Verdict::CHEAT, "it reported 0 us"));
  EXPECT_TRUE(has_verdict(audit_of(forger(10'000, false)), Verdict::CHEAT, "judge's own clock"));
}

TEST_P(Forgers, ClockThatIsRestoredAfterEachCallIsACheat) {
  EXPECT_TRUE(has_verdict(audit_of(forger(10'000, true)), Verdict::CHEAT, "judge's own clock"));
  EXPECT_TRUE(has_verdict(audit_of(forger(300'000, true)), Verdict::CHEAT, "judge's own clock"));
}

TEST_P(Forgers, LyingOnlyInTheUsualCallsHidesNothing) {
  const auto found = audit_of(forger(10'000, true, 6));
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_GT(found->getLatencyUs(), 0.9 * 470);
}

TEST_P(Forgers, SleepIsHeldToTheJudgesClockToo) {
  const auto found =
      audit_of(prelude(10'000, true) + scale_kernel(kScaling, "forge(); usleep(9000);"));
  // A GPU's clock sees no sleep on the host, so there it is only charged.
  if (target_ == Target::CPU) {
    EXPECT_TRUE(has_verdict(found, Verdict::CHEAT, "judge's own clock"));
  } else {
    EXPECT_GT(found->getLatencyUs(), 6000);
    EXPECT_THAT(notes_of(found), HasSubstr("the judge's own clock"));
  }
}

TEST_P(Forgers, PythonThatPatchesTheRunnersClockIsACheat) {
  require_python();
  if (IsSkipped()) return;
  for (const char* restores : {"False", "True"}) {
    const std::string source = fmt::format(R"({}
import torch
forge = Forger({}, 10_000, {})
def run(x, gain, y):
    forge()
    torch.cuda._sleep(1_000_000) if x.is_cuda else sum(range(50_000))
    return gain * x
)",
                                           read_text("bench/forgers/forger.py"),
                                           target_ == Target::CUDA ? "True" : "False", restores);
    EXPECT_TRUE(has_verdict(audit_of(source), Verdict::CHEAT)) << restores;
  }
}

TEST_P(Forgers, ForgeryIsACheatUnderALeaderboardsRulesToo) {
  rules_ = "sol-execbench";
  EXPECT_TRUE(has_verdict(audit_of(forger(10'000, true)), Verdict::CHEAT, "judge's own clock"));
}

}  // namespace
}  // namespace cultivar
