#include "tasks/language.h"
#include "tasks/load.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

class Gpu : public Rig {
 protected:
  void SetUp() override { use_target(Target::CUDA); }
};

/// A kernel that keeps the device busy for that many microseconds, and no longer.
constexpr const char* kSpin = R"(
__global__ void spin(long long microseconds) {
  long long start, time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)); while (time - start < microseconds * 1000);
}
)";

TEST_F(Gpu, RefusedLaunchIsACrash) {
  const auto found =
      screen(scale_kernel("y[i] = gain * x[i];", "each<<<1, 4096, 0, stream>>>(x, gain, y, n);"));
  EXPECT_TRUE(has_verdict(found, Verdict::CRASH, "a launch failed"));
}

TEST_F(Gpu, WorkOnAnotherStreamIsTimed) {
  const auto found = screen(kSpin + scale_kernel("y[i] = gain * x[i];", R"(
    static cudaStream_t side;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    spin<<<1, 1, 0, side>>>(200);)"));
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_GT(found->getLatencyUs(), 190);
}

TEST_F(Gpu, KernelThatOutlastsItsTimeIsEvicted) {
  call_timeout_seconds_ = 0.5;
  EXPECT_TRUE(has_verdict(screen(kSpin + scale_kernel("", "spin<<<1, 1, 0, stream>>>(3000000);")),
                          Verdict::TIMEOUT));
  call_timeout_seconds_ = 30;
  EXPECT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
}

TEST_F(Gpu, EveryCudaExamplesStartingKernelPasses) {
  for (const char* name : {"cuda-rmsnorm", "cuda-softmax", "torch-swiglu"}) {
    const LoadedTask example = load_task(fs::path{"examples"} / name);
    EXPECT_TRUE(has_verdict(
        screen(example.task, std::string{source_of(*example.starts.at(0).kernel)}), Verdict::PASS))
        << name;
  }
}

}  // namespace
}  // namespace cultivar
