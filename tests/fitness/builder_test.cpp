#include "fitness/build/builder.h"

#include <gmock/gmock.h>

#include <future>
#include <set>

#include "fitness/build/installed_libraries.h"
#include "fitness/evaluator.h"
#include "protocol/fields.h"
#include "support/installation.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tests/support/has_torch.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {
namespace {

/// These need nvcc, and no GPU.
class CudaBuilds : public testing::Test {
 protected:
  void SetUp() override {
    if (!find_program("nvcc") && !find_program("/usr/local/cuda/bin/nvcc"))
      GTEST_SKIP() << "there is no nvcc here";
    builder_.emplace(Record<Device>::build([](Device::Builder device) {
                       device.setTarget(Target::CUDA);
                       device.setArchitecture("sm_90a");
                     }),
                     Sandbox::open(), Record<WorkerSettings>::build([&](auto worker) {
                       worker.setCache(cache_.path().string());
                       worker.setBuilders(1);
                     }));
  }

  Build build(int threads, int idle = 0) {
    const std::string source = fmt::format(R"(#include <cstdint>
constexpr int kThreads = {}, kIdle = {};
static_assert(kThreads > 0, "no threads");
static __global__ void each(const float* x, float gain, float* y, int64_t n) {{
  for (int64_t i = threadIdx.x; i < n; i += kThreads) y[i] = gain * x[i];
}}
extern "C" void run(const float* x, float gain, float* y, int64_t n, cudaStream_t stream) {{
  each<<<1, kThreads, 0, stream>>>(x, gain, y, n);
}}
)",
                                           threads, idle);
    return builder_.value().build_setting(*task_, *make_kernel(Language::CUDA, source), "family", 1,
                                          Seconds{300}, {});
  }

  /// One takes the only core, and the other two wait for it.
  std::vector<Build> build_at_once(const std::vector<int>& threads) {
    std::vector<std::future<Build>> building;
    building.reserve(threads.size());
    for (const int each : threads)
      building.push_back(std::async(std::launch::async, [=, this] { return build(each); }));
    std::vector<Build> builds;
    builds.reserve(threads.size());
    for (auto& each : building) builds.push_back(each.get());
    return builds;
  }

  Record<Task> task_ = sample_task();
  TempDir cache_;
  std::optional<Builder> builder_;
};

TEST_F(CudaBuilds, SettingsWithOneMachineCodeMakeOneLibrary) {
  const Record<Built> first = read_built(build(32, 1).built);
  EXPECT_TRUE(first == read_built(build(32, 22).built));
  EXPECT_FALSE(first == read_built(build(64, 1).built));
}

TEST_F(CudaBuilds, InspectionGivesWarningsRegistersAndMachineCodeByLine) {
  const auto kernel = make_kernel(Language::CUDA, R"(#include <cstdint>
__global__ void each(const float* x, float gain, float* y) {
  int idle;
  y[threadIdx.x] = gain * x[threadIdx.x];
}
extern "C" void run(const float* x, float gain, float* y, int64_t n, cudaStream_t stream) {
  each<<<1, n, 0, stream>>>(x, gain, y);
})");
  const auto built = builder_->inspect(*task_, *kernel, false, Seconds{300}, {});
  EXPECT_THAT(to_strings(built->getWarnings()), testing::ElementsAre(testing::HasSubstr("idle")));
  EXPECT_GT(built->getFunctions()[0].getRegisters(), 0);

  if (!find_program("nvdisasm") && !has_torch()) GTEST_SKIP() << "there is no nvdisasm here";
  const auto read = builder_->inspect(*task_, *kernel, true, Seconds{300}, {});
  EXPECT_EQ(read->getWarnings().size(), 1);
  EXPECT_THAT(
      str(read->getMachineCode()),
      testing::AllOf(testing::StartsWith("each:"), testing::HasSubstr("// kernel.cu, line 4"),
                     testing::HasSubstr("FMUL")));
}

TEST_F(CudaBuilds, InspectionOfTritonGivesRegistersAndMachineCode) {
  if (!builder_->software().contains("triton")) GTEST_SKIP() << "there is no Triton here";
  const auto kernel = make_kernel(Language::PYTHON, R"(import triton
import triton.language as tl
@triton.jit
def each(x, gain, y):
    at = tl.arange(0, 128)
    tl.store(y + at, gain * tl.load(x + at))
def run(x, gain, y):
    each[(1,)](x, gain, y)
)");
  const auto read = builder_->inspect(*task_, *kernel, true, Seconds{300}, {});
  ASSERT_GT(read->getFunctions().size(), 0) << str(read->getReason());
  EXPECT_EQ(str(read->getFunctions()[0].getName()), "each");
  EXPECT_GT(read->getFunctions()[0].getRegisters(), 0);
  EXPECT_THAT(str(read->getMachineCode()), testing::HasSubstr("FMUL"));
}

TEST_F(CudaBuilds, TritonThatKeepsItsLauncherIsStillCompiledAhead) {
  if (!builder_->software().contains("triton")) GTEST_SKIP() << "there is no Triton here";
  const auto kernel = make_kernel(Language::PYTHON, R"(import triton
import triton.language as tl
@triton.jit
def first(y):
    tl.store(y, 0.0)
@triton.jit
def second(y):
    tl.store(y, 1.0)
def run(x, gain, y):
    compiled = first[(1,)](y)
    compiled[(1, 1, 1)](y)
    compiled.run(1, 1, 1, 0, compiled.function, compiled.packed_metadata, None, None, None, y)
    second[(1,)](y)
)");
  EXPECT_EQ(builder_->inspect(*task_, *kernel, false, Seconds{300}, {})->getFunctions().size(), 2);
}

TEST_F(CudaBuilds, SettingsThatWaitAreBuiltInPairs) {
  std::set<std::string> libraries;
  std::multiset<unsigned> settings;
  for (const Build& each : build_at_once({32, 64, 128})) {
    const Record<Built> built = read_built(each.built);
    libraries.emplace(view(built->getCode()));
    settings.insert(built->getSetting());
  }
  EXPECT_EQ(libraries.size(), 2);
  EXPECT_THAT(settings, testing::ElementsAre(0, 0, 1));
}

TEST_F(CudaBuilds, SettingThatDoesNotCompileFailsAlone) {
  const std::vector<Build> builds = build_at_once({0, 64, -1});
  EXPECT_THAT(builds[0].errors, testing::HasSubstr("kernel.cu(3)"));
  EXPECT_FALSE(builds[1].built.empty());
  EXPECT_THAT(builds[2].errors, testing::HasSubstr("no threads"));
}

TEST_F(CudaBuilds, KernelIsLinkedWithTheLibraryThatItIncludesUnlessThePolicyForbidsIt) {
  Builder& builder = builder_.value();
  if (!builder.software().contains("cuBLASLt")) GTEST_SKIP() << "there is no cuBLASLt here";
  const auto kernel = make_kernel(Language::CUDA, R"(#include <cublasLt.h>
#include <cstdint>
extern "C" void run(const float*, float, float*, int64_t, cudaStream_t) { cublasLtGetVersion(); })");
  const Build linked = builder.build(*task_, *kernel, Seconds{300}, {});
  ASSERT_EQ(linked.errors, "");
  const Record<Built> built = read_built(linked.built);
  EXPECT_NE(view(built->getCode()).find("libcublasLt.so"), std::string::npos);
  EXPECT_EQ(view(built->getCode()).find("libcudnn"), std::string::npos);

  const auto forbidding = task_.with([](auto task) { task.getPolicy().setLibraryCalls(false); });
  EXPECT_THAT(builder.build(*forbidding, *kernel, Seconds{300}, {}).errors,
              testing::HasSubstr("cublasLtGetVersion"));
}

TEST(InstalledLibraries, NeedBothTheirHeaderAndTheirFile) {
  const TempDir root;
  const fs::path package = root.path() / "packages/nvidia/cudnn";
  const auto define = [](const fs::path& header, const std::string& macros) {
    write_file(header, fmt::format("#define {0}MAJOR 77\r\n#define {0}MINOR 3 // minor", macros));
  };
  define(root.path() / "toolkit/include/cufft.h", "CUFFT_VER_");
  define(root.path() / "own/cutlass/version.h", "CUTLASS_");
  define(package / "include/cudnn_version.h", "CUDNN_");
  write_file(package / "lib/libcudnn.so.77", "");
  write_file(package / "lib/libcudnn_ops.so.77", "");

  auto found = InstalledLibraries::find(root.path() / "toolkit/bin/nvcc", {root.path() / "own"},
                                        {root.path() / "packages"});
  EXPECT_NE(found.versions["cuFFT"], "77.3");
  EXPECT_EQ(found.versions["CUTLASS and CuTe"], "77.3");
  if (found.versions["cuDNN"] != "77.3") GTEST_SKIP() << "the system's own cuDNN comes first";
  EXPECT_THAT(found.arguments["cudnn"], testing::Contains(testing::EndsWith("lib/libcudnn.so.77")));
  EXPECT_THAT(found.readable, testing::Contains(package.parent_path()));
}

TEST(Libraries, FollowFromIncludesAlone) {
  const auto kernel = make_kernel(Language::CUDA, R"(  #  include "cudnn_graph.h"
#include <cute/tensor.hpp>
// #include <cufft.h>
const char* name = "cublas_v2.h";)");
  EXPECT_THAT(libraries_of(*sample_task(), *kernel), testing::ElementsAre("cudnn"));
  EXPECT_THAT(flags_of(*sample_task(), *kernel), testing::ElementsAre("--expt-relaxed-constexpr"));
}

TEST(Bytecode, IsKeptForAPyTorchThatHasNoneAndNeverForAKernel) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const TempDir folder;
  write_file(folder.path() / "python",
             "#!/bin/sh\nPYTHONPYCACHEPREFIX=/nowhere exec python3 -B \"$@\"\n", fs::perms{0755});
  Evaluator evaluator{
      {Target::CPU}, Sandbox::open(), Record<WorkerSettings>::build([&](auto worker) {
        worker.setCache((folder.path() / "cache").string());
        worker.setPython((folder.path() / "python").string());
      })};
  const auto job = Record<EvaluateJob>::build([](EvaluateJob::Builder screen) {
    screen.initContenders(1)[0].setKernel(
        *make_kernel(Language::PYTHON, "def run(x, gain, y): y.copy_(gain * x)"));
  });
  EXPECT_EQ(evaluator.evaluate(*sample_task(), *job)->getMeasurements()[0].getVerdict(),
            Verdict::PASS);

  std::string kept;
  for (const auto& entry : fs::recursive_directory_iterator{folder.path() / "cache/bytecode"})
    kept += entry.path().string() + "\n";
  EXPECT_NE(kept.find("/torch/__init__."), std::string::npos);
  EXPECT_EQ(kept.find("/sources/kernel."), std::string::npos);
}

}  // namespace
}  // namespace cultivar
