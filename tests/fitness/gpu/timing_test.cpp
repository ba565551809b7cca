// Launching and timing on a GPU.

#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "fitness/cuda/selectors.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tests/fitness/gpu/gpu.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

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

TEST_F(Gpu, CeilingOfFloat32AllowsForSplitProductsOrLowerPrecision) {
  const auto ceiling = [&](std::string_view dtype) {
    const auto task = task_of({.inputs = {tensor("x", R"(["n", "n"])", dtype)},
                               .outputs = {tensor("y", R"(["n", "n"])", dtype)},
                               .python = "def run(x):\n    return x @ x"});
    return evaluate(task, Purpose::SURVEY, {})->getSurvey().getFlopsPerSecond();
  };
  EXPECT_GE(ceiling("float32"), ceiling("bfloat16") / 3);
  EXPECT_LT(ceiling("float32"), ceiling("bfloat16"));
  rules_ = "sol-execbench";
  EXPECT_EQ(ceiling("float32"), ceiling("bfloat16"));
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
