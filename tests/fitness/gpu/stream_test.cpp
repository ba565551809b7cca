// What a kernel may do with streams, CUDA graphs and its outputs.

#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tests/fitness/gpu/gpu.h"

namespace cultivar {
namespace {

using testing::HasSubstr;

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

TEST_F(Gpu, ReturnedOutputMayMoveBetweenCalls) {
  const auto found = audit(scale_task(), R"(import torch
calls = 0
def run(x, gain, y):
    global calls
    calls += 1
    before = torch.empty(128 * (1 + calls % 3), device=x.device)
    return gain * x)");
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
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

TEST_F(Gpu, KernelMayTakeAsMuchMemoryAsItsReferenceWhateverRanBefore) {
  const std::string source = R"(import torch
def run(x):
    percent = torch.cuda.get_device_properties(0).total_memory // 100
    torch.empty(len(x) * percent, dtype=torch.uint8, device=x.device)
    return x + 1)";
  const auto task = task_of(
      {.inputs = {tensor("x")}, .outputs = {tensor("y")}, .python = source, .sizes = {20, 28, 38}});
  EXPECT_TRUE(has_verdict(screen(scale_task({1 << 28}), scale_kernel()), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, replace_all(source, "run(x)", "run(x, y)")), Verdict::PASS));
}

TEST_F(Gpu, KernelThatWaitsForTheDevicePassesWithANoteOnGraphs) {
  const auto found =
      audit(scale_task(), scale_kernel("y[i] = gain * x[i];", "cudaStreamSynchronize(stream);"));
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_THAT(notes_of(found), HasSubstr("cannot be captured"));
}

}  // namespace
}  // namespace cultivar
