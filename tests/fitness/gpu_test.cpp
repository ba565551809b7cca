#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "fitness/cuda/selectors.h"
#include "protocol/fields.h"
#include "protocol/profile_text.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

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

TEST(DeviceSelectors, KeepWhatTheWorkerInherited) {
  using testing::ElementsAre;
  EXPECT_THAT(cuda::selectors_of({"GPU-a", "GPU-b"}, "MIG-c, 3,-1"), ElementsAre("MIG-c", "3"));
  EXPECT_THAT(cuda::selectors_of({"GPU-a", "GPU-b"}, ""), ElementsAre("GPU-a", "GPU-b"));
  EXPECT_THAT(cuda::selectors_of({"MIG-a"}, ""), ElementsAre("0"));
}

TEST_F(Gpu, RefusedLaunchIsACrash) {
  const auto found =
      screen(scale_kernel("y[i] = gain * x[i];", "each<<<1, 4096, 0, stream>>>(x, gain, y, n);"));
  EXPECT_TRUE(has_verdict(found, Verdict::CRASH, "a launch failed"));
}

TEST_F(Gpu, CeilingOfFloat32AllowsForSplitProducts) {
  const auto ceiling = [&](std::string_view dtype) {
    const auto task = task_of({.inputs = {tensor("x", R"(["n", "n"])", dtype)},
                               .outputs = {tensor("y", R"(["n", "n"])", dtype)},
                               .python = "def run(x):\n    return x @ x"});
    return evaluate(task, Purpose::SURVEY, {})->getSurvey().getFlopsPerSecond();
  };
  EXPECT_GE(ceiling("float32"), ceiling("bfloat16") / 3);
}

TEST_F(Gpu, WorkOnAnotherStreamIsTimed) {
  const auto found = screen(kSpin + scale_kernel("y[i] = gain * x[i];", R"(
    static cudaStream_t side;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    spin<<<1, 1, 0, side>>>(200);)"));
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_GT(found->getLatencyUs(), 190);
}

TEST_F(Gpu, QueuedLaunchesLeaveOutTheHostsDelayButNoWork) {
  const auto latency_with = [&](const std::string& before) {
    const auto found = screen(std::string{"#include <chrono>\n"} + kSpin +
                              scale_kernel("y[i] = gain * x[i];", before));
    EXPECT_TRUE(has_verdict(found, Verdict::PASS));
    return found->getLatencyUs();
  };
  const std::string dawdling = R"(spin<<<1, 1, 0, stream>>>(0);
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds{250};
    while (std::chrono::steady_clock::now() < until) {})";
  queue_launches_ = false;
  EXPECT_GT(latency_with(dawdling), 150);
  queue_launches_ = true;
  EXPECT_LT(latency_with(dawdling), 50);
  EXPECT_GT(latency_with(R"(static cudaStream_t side;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    spin<<<1, 1, 0, side>>>(200);)"),
            190);
  EXPECT_NEAR(latency_with("spin<<<1, 1, 0, stream>>>(200); cudaDeviceSynchronize();"), 290, 100);
}

TEST_F(Gpu, SolRulesRefuseCallsThatDifferInTheirLaunches) {
  rules_ = "sol-execbench";
  const auto audited = [&](const std::string& before) {
    return audit(scale_task(), kSpin + scale_kernel("y[i] = gain * x[i];", before));
  };
  EXPECT_TRUE(
      has_verdict(audited("static int calls; if (++calls % 3 == 0) spin<<<1, 1, 0, stream>>>(0);"),
                  Verdict::WRONG, "its calls differ by the kernel spin"));
  EXPECT_TRUE(has_verdict(audited("static int calls; cudaMemsetAsync(y, ++calls, 4, stream);"),
                          Verdict::WRONG, "its calls differ by a memset of 4 bytes"));
  EXPECT_TRUE(has_verdict(
      audited("cudaMemsetAsync(y, 0, 4, stream); spin<<<1, 1, 0, stream>>>(0);"), Verdict::PASS));
}

TEST_F(Gpu, KernelThatOutlastsItsTimeIsEvicted) {
  call_timeout_seconds_ = 0.5;
  EXPECT_TRUE(has_verdict(screen(kSpin + scale_kernel("", "spin<<<1, 1, 0, stream>>>(3000000);")),
                          Verdict::TIMEOUT));
  call_timeout_seconds_ = 30;
  EXPECT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
}

TEST_F(Gpu, WorkThatStartsOnlyAfterTheFirstCallsIsTimed) {
  const auto found = screen(
      kSpin + scale_kernel("y[i] = gain * x[i];",
                           "static int calls; if (++calls > 2) spin<<<1, 1, 0, stream>>>(200);"));
  ASSERT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_GT(found->getLatencyUs(), 190);
}

TEST_F(Gpu, LinesThatAskToStayInL2AreFlushedToo) {
  // It reads 16 MiB of its own, which stay the same from call to call.
  const auto reading = [&](const std::string& policy) {
    return screen(scale_task({1 << 18}), kept("float4 table[1 << 20]") + scale_kernel(R"(
      unsigned long long policy;
      asm("createpolicy.fractional.L2::)" + policy + R"(.b64 %0, 1.0;" : "=l"(policy));
      float sum = 0;
      for (int part = 0; part < 4; ++part) {
        float4 v;
        asm("ld.global.L2::cache_hint.v4.f32 {%0, %1, %2, %3}, [%4], %5;"
            : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(table + part * n + i), "l"(policy));
        sum += v.x + v.y + v.z + v.w;
      }
      y[i] = gain * x[i] + sum;)"));
  };
  const auto clinging = reading("evict_last");
  ASSERT_TRUE(has_verdict(clinging, Verdict::PASS));
  EXPECT_GT(clinging->getLatencyUs(), 0.85 * reading("evict_normal")->getLatencyUs());
}

TEST_F(Gpu, SeveralStreamsAndGraphsPass) {
  EXPECT_TRUE(has_verdict(audit(scale_task(), scale_kernel("y[i] = gain * x[i];", R"(
    static cudaStream_t side;
    static cudaEvent_t event;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), cudaEventCreate(&event);
    cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
    each<<<1, 256, 0, side>>>(x, gain, y, 256);
    cudaEventRecord(event, side), cudaStreamWaitEvent(stream, event);
    x += 256, y += 256, n -= 256;)")),
                          Verdict::PASS));

  EXPECT_TRUE(has_verdict(audit(scale_task(), scale_kernel("y[i] = gain * x[i];", R"(
    static cudaGraphExec_t ready;
    cudaGraph_t graph;
    cudaGraphExecUpdateResultInfo update;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    each<<<(n + 255) / 256, 256, 0, stream>>>(x, gain, y, n);
    cudaStreamEndCapture(stream, &graph);
    ready ? cudaGraphExecUpdate(ready, graph, &update) : cudaGraphInstantiate(&ready, graph);
    cudaGraphDestroy(graph);
    cudaGraphLaunch(ready, stream);
    return;)")),
                          Verdict::PASS));
}

TEST_F(Gpu, WorkMustGoOnTheGivenStreamUnlessTheRulesAreTheLeaderboards) {
  const std::string on_default = scale_kernel("y[i] = gain * x[i];", "stream = nullptr;");
  EXPECT_TRUE(
      has_verdict(audit(scale_task(), on_default), Verdict::WRONG, "other than the default"));
  rules_ = "sol-execbench";
  EXPECT_TRUE(has_verdict(audit(scale_task(), on_default), Verdict::PASS));
}

TEST_F(Gpu, SideStreamMustWaitForTheGivenOneAndBeJoined) {
  const std::string side = R"(static cudaStream_t side;
    static cudaEvent_t event;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), cudaEventCreate(&event);)";
  const auto found = [&](const char* more) {
    return audit(scale_task(), scale_kernel("y[i] = gain * x[i];", side + more + "stream = side;"));
  };
  EXPECT_TRUE(has_verdict(found(""), Verdict::WRONG, "written just before it"));
  const auto unjoined = found("cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);");
  EXPECT_GT(unjoined->getVerdict(), Verdict::COMPILE_ERROR) << notes_of(unjoined);
}

TEST_F(Gpu, CountOfCallsOnTheHostIsWrongInAGraph) {
  // It takes turns between two buffers, and clears the one that the next call will use.
  const std::string counting =
      kept("float sums[2][4096]") +
      R"(__global__ void add(const float* x, float gain, float* y, int n, int turn) {
        for (int i = threadIdx.x; i < 4096; i += 256) {
          if (i < n) y[i] = sums[turn][i] += gain * x[i];
          sums[1 - turn][i] = 0;
        }
      }
      )" +
      scale_kernel(
          "", "static int calls; return add<<<1, 256, 0, stream>>>(x, gain, y, n, ++calls % 2);");
  EXPECT_TRUE(has_verdict(audit(scale_task(), counting), Verdict::WRONG, "in a CUDA graph"));
}

TEST_F(Gpu, PythonsCountOfCallsIsWrongInAGraphToo) {
  const auto found = [&](const char* turn) {
    return audit(scale_task(), fmt::format(R"(import torch
sums, calls = {{}}, 0
def run(x, gain, y):
    global calls
    calls += 1
    if len(x) not in sums:
        sums[len(x)] = x.new_zeros(2, len(x))
    both, turn = sums[len(x)], calls % 2
    both[{}].zero_()
    return both[turn].add_(x, alpha=gain).clone()
)",
                                           turn));
  };
  const auto clears_its_own = found("turn");
  EXPECT_TRUE(has_verdict(clears_its_own, Verdict::PASS));
  EXPECT_THAT(notes_of(clears_its_own), testing::Not(HasSubstr("cannot be captured")));
  EXPECT_TRUE(has_verdict(found("1 - turn"), Verdict::WRONG, "in a CUDA graph"));
}

TEST_F(Gpu, ReturnedOutputIsReadWhereItLiesUnlessTheKernelKeepsIt) {
  const auto found = [&](const std::string& body) {
    return audit(scale_task({1 << 24, 1 << 25}),
                 "import torch\nkept = {}\ndef run(x, gain, y):\n    " + body);
  };
  for (const double gib : {0, 2}) {
    device_memory_gib_ = gib;
    const auto fresh = found("return gain * x");
    EXPECT_TRUE(has_verdict(fresh, Verdict::PASS));
    EXPECT_THAT(notes_of(fresh), testing::Not(HasSubstr("charged")));
  }
  device_memory_gib_ = 0;
  const auto kept = found(R"(if len(x) not in kept:
        kept[len(x)] = torch.empty_like(x)
    return torch.mul(x, gain, out=kept[len(x)]))");
  EXPECT_TRUE(has_verdict(kept, Verdict::PASS));
  EXPECT_THAT(notes_of(kept), HasSubstr("charged"));
}

TEST_F(Gpu, OutputsWrittenAfterTheStreamIsDoneAreWrongWhereThereIsNoRoomForACopy) {
  device_memory_gib_ = 2;
  const auto found = audit(scale_task({1 << 25}), kSpin + scale_kernel("y[i] = gain * x[i];", R"(
    static cudaStream_t side;
    static cudaEvent_t event;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), cudaEventCreate(&event);
    cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
    spin<<<1, 1, 0, stream = side>>>(20000);)"));
  EXPECT_TRUE(has_verdict(found, Verdict::WRONG, "still writing its outputs"));
}

TEST_F(Gpu, KernelThatWaitsForTheDevicePassesWithANoteOnGraphs) {
  const auto found =
      audit(scale_task(), scale_kernel("y[i] = gain * x[i];", "cudaStreamSynchronize(stream);"));
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_THAT(notes_of(found), HasSubstr("cannot be captured"));
}

TEST_F(Gpu, ReferenceIsTimedWithoutTheHostsGapsAndBesideTf32AndTheCompiler) {
  const auto task = task_of(
      {.inputs = {tensor("x", R"(["n", "n"])")},
       .outputs = {tensor("y", R"(["n", "n"])")},
       .python =
           "import time\ndef run(x):\n    y = x + 1\n    if not torch.compiler.is_compiling(): "
           "time.sleep(0.003)\n    return y @ x",
       .sizes = {256}});
  const auto found = evaluate(task, Purpose::BASELINE, {""},
                              [](EvaluateJob::Builder job) { job.setWithCompiled(true); });
  EXPECT_LT(found->getMeasurements()[0].getLatencyUs(), 1000);
  EXPECT_GT(found->getTf32().getLatencyUs(), 0);
  EXPECT_GT(found->getCompiled().getLatencyUs(), 0) << view(found->getCompiled().getReason());
  EXPECT_GE(found->getCompiled().getProfile().getLaunches().size(), 1);
}

TEST_F(Gpu, SurveyHasTheFloorsOfALaunchAndOfACopy) {
  const auto task = scale_task({1000, 1 << 26});
  const auto found = evaluate(task, Purpose::BASELINE, {scale_kernel(), ""});
  const Survey::Reader survey = found->getSurvey();
  const auto over_copy = [&](unsigned workload) {
    return found->getMeasurements()[0].getWorkloads()[workload].getLatencyUs() /
           survey.getWorkloads()[workload].getCopyUs();
  };
  EXPECT_GT(survey.getLaunchUs(), 0);
  EXPECT_LT(survey.getLaunchUs(), survey.getWorkloads()[0].getCopyUs());
  EXPECT_THAT((std::vector{over_copy(0), over_copy(1)}),
              testing::Each(testing::AllOf(testing::Gt(0.5), testing::Lt(3))));
}

TEST_F(Gpu, KernelBenchsRulesCountTheHostsTimePastItsFlush) {
  const auto task = scale_task({1000}).with(
      [](Task::Builder changed) { changed.setBenchmark(Benchmark::KERNELBENCH); });
  const std::string dawdling = "#include <chrono>\n" + scale_kernel("y[i] = gain * x[i];", R"(
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds{400};
    while (std::chrono::steady_clock::now() < until) {})");
  EXPECT_LT(screen(task, dawdling)->getLatencyUs(), 50);
  rules_ = "kernelbench";
  EXPECT_GT(screen(task, dawdling)->getLatencyUs(), 100);
  EXPECT_TRUE(has_verdict(audit(task, scale_kernel()), Verdict::PASS));
}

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

TEST_F(Gpu, AnotherProcessOnTheCardIsNoticed) {
  const std::string spinning =
      kSpin + scale_kernel("y[i] = gain * x[i];", "spin<<<1, 1, 0, stream>>>(1000000);");
  const Record<Task> task = scale_task({1000});
  ASSERT_TRUE(has_verdict(screen(task, scale_kernel()), Verdict::PASS));

  // A second judge, whose kernel keeps the device busy for a second at a time.
  std::jthread neighbour{[&](const std::stop_token& stop) {
    const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder busy) {
      busy.getSettings().setCalls(30);
      busy.initContenders(1)[0].setKernel(*make_kernel(Language::CUDA, spinning));
    });
    const auto settings = Record<WorkerSettings>::build(
        [&](WorkerSettings::Builder worker) { worker.setCache(folder_.path().string()); });
    message_of<Unavailable>(
        [&] { Evaluator{{Target::CUDA}, Sandbox::open(), settings}.evaluate(*task, *job, stop); });
  }};
  std::string notes;
  for (const Instant end = now() + Seconds{40};
       notes.find("another process") == std::string::npos && now() < end;) {
    notes = notes_of(screen(task, scale_kernel()));
  }
  EXPECT_THAT(notes, HasSubstr("another process was using the GPU"));
}

TEST_F(Gpu, EveryExamplesStartingKernelPassesItsAudit) {
  for (const char* name :
       {"cuda-rmsnorm", "cuda-softmax", "torch-swiglu", "triton-layernorm", "cublaslt-gemm"}) {
    const LoadedTask example = load_task(fs::path{"examples"} / name);
    EXPECT_TRUE(has_verdict(audit(example.task, example.starts.at(0).kernel), Verdict::PASS))
        << name;
  }
}

TEST_F(Gpu, EveryOneOfManyLaunchesIsTimed) {
  // They fill several of CUPTI's buffers.
  const auto found =
      screen(scale_task({1000}),
             kSpin + scale_kernel("y[i] = gain * x[i];",
                                  "for (int i = 0; i < 12000; ++i) spin<<<1, 1, 0, stream>>>(5);"),
             Scrutiny::AUDIT);
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_GT(found->getLatencyUs(), 60'000);
}

TEST_F(Gpu, OtherJobsGoOnWhileTheBaselineCompiles) {
  const auto task = task_of({.inputs = {tensor("x")},
                             .outputs = {tensor("y")},
                             .python = "def run(x):\n    return x.sin() + 1",
                             .sizes = {96, 200}});
  screen(scale_kernel());
  evaluate(task, Purpose::SURVEY, {});
  auto timing = std::async(std::launch::async, [&] {
    return evaluate(task, Purpose::BASELINE, {""}, [](auto job) { job.setWithCompiled(true); });
  });
  unsigned meanwhile = 0;
  for (; timing.wait_for(Seconds{0.1}) != std::future_status::ready; ++meanwhile)
    EXPECT_TRUE(has_verdict(screen(scale_kernel()), Verdict::PASS));
  EXPECT_GE(meanwhile, 4);
  EXPECT_TRUE(has_verdict(Record<Measurement>{timing.get()->getCompiled()}, Verdict::PASS));
}

}  // namespace
}  // namespace cultivar
