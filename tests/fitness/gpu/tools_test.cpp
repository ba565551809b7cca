// NVIDIA's profiler and sanitizer, and the compilers of Python kernels.

#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "protocol/profile_text.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tests/fitness/gpu/gpu.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

TEST_F(Gpu, ProfileHasLaunchesRegistersAndABottleneck) {
  const auto found = evaluate(scale_task({1 << 26}), Purpose::PROFILE, {scale_kernel()},
                              [](auto job) { job.setWithStalls(true); });
  const Profile::Reader profile = found->getMeasurements()[0].getProfile();
  ASSERT_EQ(profile.getLaunches().size(), 1);
  EXPECT_EQ(str(profile.getLaunches()[0].getName()), "each");
  EXPECT_EQ(profile.getLaunches()[0].getBlocks(), 1 << 18);
  EXPECT_GT(profile.getLaunches()[0].getRegisters(), 0);
  EXPECT_THAT(str(profile.getEvidence()), HasSubstr("memory at"));
  std::cout << view(profile.getEvidence()) << "\n" << stalls_text(profile);
  if (!view(profile.getEvidence()).ends_with("counters")) return;
  ASSERT_GT(profile.getStalls().size(), 0);
  EXPECT_THAT(str(profile.getStalls()[0].getSource()), HasSubstr("x[i]"));
  EXPECT_EQ(str(profile.getStalls()[0].getReason()), "long_scoreboard");
}

TEST_F(Gpu, SettingThatIsAsFastTakesItsFamilysCounters) {
  const auto evidence = [&](int spins, const std::string& more = "") {
    const std::string source =
        fmt::format("constexpr int kSpins = {};  // knob: 0 1 400\n{}", spins, more) +
        scale_kernel(
            "float v = x[i]; for (int j = 1; j < kSpins; ++j) asm volatile(\"mov.b32 %0, "
            "%0; nanosleep.u32 1;\" : \"+f\"(v)); y[i] = gain * v;");
    const auto found = evaluate(scale_task({1 << 24}), Purpose::PROFILE, {source});
    return str(found->getMeasurements()[0].getProfile().getEvidence());
  };
  if (!evidence(0).ends_with("counters"))
    GTEST_SKIP() << "Nsight Compute cannot read counters here";
  EXPECT_THAT(evidence(1), testing::EndsWith("on another setting that is as fast"));
  EXPECT_THAT(evidence(400), testing::EndsWith("counters"));
  EXPECT_THAT(evidence(400, "int another_source;\n"), testing::EndsWith("counters"));
}

constexpr const char* kTritonScale = R"(import triton
import triton.language as tl

@triton.jit
def scale(x, gain, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, gain * tl.load(x + i, i < n), i < n)

def run(x, gain, y):
    scale[(triton.cdiv(len(x), 256),)](x, gain, y, len(x), 256)
)";

TEST_F(Gpu, TritonKernelPassesAndItsMistakeIsACompileError) {
  const auto found = audit(scale_task(), kTritonScale);
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_THAT(notes_of(found), testing::Not(HasSubstr("ahead of time")));
  EXPECT_TRUE(has_verdict(screen(replace_all(kTritonScale, "tl.load", "tl.lode")),
                          Verdict::COMPILE_ERROR, "lode"));
}

TEST_F(Gpu, TritonKernelsStallsHaveItsLines) {
  const auto found = evaluate(scale_task({1 << 24}), Purpose::PROFILE, {kTritonScale},
                              [](auto job) { job.setWithStalls(true); });
  const Profile::Reader profile = found->getMeasurements()[0].getProfile();
  if (!view(profile.getEvidence()).ends_with("counters"))
    GTEST_SKIP() << "Nsight Compute cannot read counters here";
  EXPECT_THAT(stalls_text(profile), HasSubstr("line 7: tl.store("));
}

TEST_F(Gpu, TritonReadPastTheEndIsFoundByTheSanitizer) {
  const std::string unmasked = replace_all(kTritonScale, "(x + i, i < n)", "(x + i)");
  EXPECT_TRUE(has_verdict(screen(scale_task({1000}), unmasked, Scrutiny::FULL), Verdict::CRASH,
                          "compute-sanitizer found"));
}

TEST_F(Gpu, CuteKernelPassesWhereItsDslIsInstalled) {
  const auto found = audit(scale_task(), R"(import cutlass
import cutlass.cute as cute
from cutlass.cute.runtime import from_dlpack

@cute.kernel
def scale(x: cute.Tensor, gain: cutlass.Float32, y: cute.Tensor):
    i = cute.arch.block_idx()[0] * 256 + cute.arch.thread_idx()[0]
    if i < cute.size(x):
        y[i] = gain * x[i]

@cute.jit
def launch(x: cute.Tensor, gain: cutlass.Float32, y: cute.Tensor):
    scale(x, gain, y).launch(grid=((cute.size(x) + 255) // 256, 1, 1), block=(256, 1, 1))

compiled = {}

def run(x, gain, y):
    arguments = from_dlpack(x), cutlass.Float32(gain), from_dlpack(y)
    if len(x) not in compiled:
        compiled[len(x)] = cute.compile(launch, *arguments)
    compiled[len(x)](*arguments)
)");
  if (has_verdict(found, Verdict::COMPILE_ERROR, "No module named 'cutlass"))
    GTEST_SKIP() << "nvidia-cutlass-dsl is not installed";
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
}

}  // namespace
}  // namespace cultivar
