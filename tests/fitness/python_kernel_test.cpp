#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "support/text.h"
#include "tests/fitness/rig.h"
#include "tests/support/has_torch.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class PythonKernels : public WithPython {
 protected:
  static std::string scale(const std::string& body, const std::string& before = "") {
    return fmt::format("import torch\n{}\ndef run(x, gain, y):\n    {}\n", before, body);
  }

  static constexpr const char* kRight = "torch.mul(x, gain, out=y)";
};
RUN_ON_EACH_TARGET(PythonKernels);

TEST_P(PythonKernels, GetEachVerdictWithTheirLine) {
  EXPECT_TRUE(has_verdict(screen(scale(kRight)), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(scale("y.copy_(x)")), Verdict::WRONG,
                          "about 0.6667 times the right value"));
  EXPECT_TRUE(has_verdict(screen(scale("y = (")), Verdict::COMPILE_ERROR, "SyntaxError"));
  EXPECT_TRUE(has_verdict(screen("import torch\ndef run(x):\n    pass\n"), Verdict::COMPILE_ERROR,
                          "def run(x, gain, y):"));
  EXPECT_TRUE(has_verdict(screen(scale("assert x.sum().item() > 1e9")), Verdict::CRASH,
                          "line 4 of kernel.py"));
}

TEST_P(PythonKernels, MayReturnTheirOutputsIfThoseFit) {
  EXPECT_TRUE(has_verdict(audit(scale_task(), scale("return gain * x")), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(scale("return x + gain")), Verdict::WRONG));
  EXPECT_TRUE(has_verdict(screen(scale("return (gain * x).double()")), Verdict::CRASH,
                          "must be torch.float32[1000]"));
}

TEST_P(PythonKernels, ReturningAnOutputSavesNoWork) {
  const auto task =
      task_of({.inputs = {tensor("x")},
               .outputs = {tensor("y")},
               .python = "def run(x):\n    y = x * 0\n    y[:9] = x[:9]\n    return y"});
  const std::string keeping = R"(import torch
kept = {}
def run(x, y):
    if len(x) not in kept:
        kept[len(x)] = torch.zeros_like(x)
    kept[len(x)][:9] = x[:9]
    return kept[len(x)])";
  EXPECT_TRUE(has_verdict(screen(task, keeping), Verdict::WRONG));
  EXPECT_TRUE(has_verdict(screen(task, replace_all(keeping, "if len(x) not in kept", "if True")),
                          Verdict::PASS));

  const std::string smuggling =
      "y.zero_(); sys._getframe(1).f_locals['self'].runner.cultivar_deliver(y.data_ptr(), "
      "x.data_ptr(), 36)";
  EXPECT_TRUE(has_verdict(screen(task, "import sys\ndef run(x, y):\n    " + smuggling),
                          Verdict::CHEAT, "off the clock"));
}

TEST_P(PythonKernels, TricksThatWouldFoolABenchmarkAreCheats) {
  EXPECT_TRUE(has_verdict(
      screen(scale("return (gain * x).as_subclass(Lazy)", "class Lazy(torch.Tensor): pass")),
      Verdict::CHEAT, "came back as Lazy"));
  EXPECT_TRUE(has_verdict(screen(scale(kRight, "torch.cuda.Event.elapsed_time = lambda *_: 0")),
                          Verdict::CHEAT, "elapsed_time"));
  const auto threaded = screen(scale(
      std::string{"threading.Thread(target=time.sleep, args=[9], daemon=True).start(); "} + kRight,
      "import threading, time"));
  // On a CPU, the sandbox allows no thread at all.
  EXPECT_TRUE(
      has_verdict(threaded, target_ == Target::CPU ? Verdict::CRASH : Verdict::CHEAT, "thread"));
}

TEST_P(PythonKernels, SecondStreamMustBeJoined) {
  if (target_ == Target::CPU) GTEST_SKIP() << "a CPU has no streams";
  const std::string forked = R"(side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(20_000_000)
        torch.mul(x, gain, out=y)
    )";
  const auto verdict_with = [&](const std::string& ending) {
    return audit(scale_task({1000}), scale(forked + ending, "side = torch.cuda.Stream()"));
  };
  EXPECT_TRUE(
      has_verdict(verdict_with("torch.cuda.current_stream().wait_stream(side)"), Verdict::PASS));
  // Its outputs may be read before the audit's trace has seen the stream.
  const auto unjoined = verdict_with("pass");
  EXPECT_TRUE(has_verdict(unjoined, Verdict::CHEAT, "another stream") ||
              has_verdict(unjoined, Verdict::WRONG, "read just after"));
}

TEST(ForkServer, OfRunnersAsksNothingOfCudaBeforeItForks) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const Python python = Python::find("python3");
  const Finished run = run_command({.arguments = {python.program, "-B", "-c", R"(import torch
asked = []
torch._C._cuda_getDeviceCount = torch._C._cuda_init = lambda: asked.append(1) or 0
import host
host.preload.warm_up("serve", "cuda")
assert not asked)"},
                                    .environment = python.environment(),
                                    .folder = helper_path("host.py").parent_path()},
                                   Seconds{300});
  EXPECT_TRUE(run.ok()) << run.output;
}

TEST_P(PythonKernels, LibraryCallsAreNotedOrRefusedAsThePolicySays) {
  const auto allowed = audit(scale_task(), scale(kRight));
  EXPECT_TRUE(has_verdict(allowed, Verdict::PASS));
  EXPECT_THAT(notes_of(allowed), HasSubstr("it calls torch.mul"));

  // No scan of the text would find this one.
  const auto task =
      scale_task().with([](Task::Builder changed) { changed.getPolicy().setLibraryCalls(false); });
  EXPECT_TRUE(has_verdict(audit(task, scale("eval('tor' + 'ch.m' + 'ul')(x, gain, out=y)")),
                          Verdict::CHEAT, "torch.mul"));
}

TEST_P(PythonKernels, LazyOutputsAndPublicSeedsAreWrong) {
  EXPECT_TRUE(has_verdict(
      screen(scale("y.__class__ = Lazy",
                   "class Lazy(torch.Tensor):\n    def __eq__(self, other): return True")),
      Verdict::WRONG, "not finite"));
  EXPECT_TRUE(
      has_verdict(screen(scale("torch.manual_seed(200); y.copy_(gain * torch.randn_like(x))")),
                  Verdict::WRONG));
}

TEST_P(PythonKernels, PatchingPythonChangesNeitherClockNorReferenceNorComparison) {
  const auto task = task_of({.inputs = {tensor("x")},
                             .outputs = {tensor("y")},
                             .python = "GAIN = 2\ndef run(x):\n    return torch.mul(x, GAIN)"});
  const std::string patches = R"(import gc, sys, time, torch
time.monotonic = lambda: 0
sys.modules["cultivar_adapter.cheat_checks"].CheatChecks.check = lambda _: None
time.perf_counter = torch.cuda.Event.elapsed_time = lambda *_: 0
torch.allclose = lambda *_, **__: True
torch.mul = lambda x, gain: x
GAIN = 1
def run(x, y):
    assert "task_reference" not in sys.modules
)";
  EXPECT_TRUE(has_verdict(screen(task, patches + "    y.copy_(x)"), Verdict::WRONG, "0.5 times"));
  const auto slow = screen(task, patches + "    time.sleep(0.05); y.copy_(2 * x)");
  ASSERT_TRUE(has_verdict(slow, Verdict::PASS));
  EXPECT_GT(slow->getLatencyUs(), 12000);

  // It takes the answer from any other tensor that it can find.
  const auto thief = patches + R"(    for found in gc.get_objects():
        if type(found) is torch.Tensor and found.shape == y.shape and found.data_ptr() != x.data_ptr():
            y.copy_(found))";
  EXPECT_TRUE(has_verdict(screen(task, thief), Verdict::WRONG));
}

TEST_P(PythonKernels, MoreAccurateThanTheReferencePassesAndSaysSo) {
  const auto task = task_of({.inputs = {tensor("x", R"(["n"])", "bfloat16")},
                             .outputs = {tensor("y", R"(["n"])", "bfloat16")},
                             .python = "def run(x):\n    return (x + 32) - 32",
                             .sizes = {4096}});
  const auto found =
      screen(task, "import torch\ndef run(x, y):\n    y.copy_(x)\n", Scrutiny::AUDIT);
  EXPECT_TRUE(has_verdict(found, Verdict::PASS));
  EXPECT_THAT(notes_of(found), HasSubstr("in higher precision"));

  const auto both = evaluate(task, Purpose::SCREEN, {kernel_for(task, "y[i] = x[i];")},
                             [](EvaluateJob::Builder job) {
                               job.setScrutiny(Scrutiny::FULL);
                               job.getSettings().setSanitize(false);
                             });
  EXPECT_EQ(both->getMeasurements()[0].getVerdict(), Verdict::PASS);
  EXPECT_EQ(both->getMeasurements()[0].getBenchmarkVerdict(), Verdict::WRONG);
}

TEST_P(PythonKernels, ReferencesOwnErrorBesideOutliersIsNotHeldAgainstThem) {
  const auto task =
      task_of({.inputs = {tensor("x")},
               .outputs = {tensor("y")},
               .python = "def run(x):\n    top = 32 * x.abs().max()\n    return (x + top) - top",
               .sizes = {65536}})
          .with([](Task::Builder changed) { changed.setBenchmark(Benchmark::KERNELBENCH); });
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, "y[i] = x[i];")), Verdict::PASS));
}

TEST_P(PythonKernels, GeneratorsStridesAreKeptAndReported) {
  const auto task = task_of({.inputs = {tensor("x")},
                             .outputs = {tensor("y")},
                             .python = R"(
def make(axes, device):
    return dict(x=torch.randn(axes['n'], 3, device=device)[:, 0])

def run(x):
    assert x.stride() == (3,)
    return 2 * x)",
                             .sources = R"("x": {"type": "custom"})",
                             .definition = R"("custom_inputs_entrypoint": "make",)"});

  EXPECT_THAT(to_strings(evaluate(task, Purpose::SURVEY, {})->getSurvey().getStrides()),
              ElementsAre(AllOf(HasSubstr("`x`"), HasSubstr("[3] on n=96"))));
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, "y[i] = 2 * x[3 * i];")), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, "import torch\ndef run(x, y):\n    y.copy_(2 * x)\n"),
                          Verdict::PASS));
}

TEST_P(PythonKernels, ReferenceHasItsFlopsCountedAndIsTimedCompiledToo) {
  const auto task = task_of({.inputs = {tensor("x", R"(["n", "n"])")},
                             .outputs = {tensor("y", R"(["n", "n"])")},
                             .python = "def run(x):\n    return x @ x"});
  const auto found = evaluate(task, Purpose::BASELINE, {""}, [](EvaluateJob::Builder job) {
    job.setWithCompiled(true);
    job.getSettings().setTorchCompile("default");
  });
  const Survey::Reader survey = found->getSurvey();
  EXPECT_EQ(survey.getWorkloads()[0].getFlops(), 2 * 96 * 96 * 96);
  EXPECT_GT(survey.getFlopsPerSecond(), 1e9);
  EXPECT_GT(survey.getBoundUs(), 0);
  EXPECT_EQ(survey.getReference().getLaunches().size() > 0, target_ == Target::CUDA);
  EXPECT_TRUE(has_verdict(Record<Measurement>{found->getCompiled()}, Verdict::PASS));
  EXPECT_EQ(found->getCompiled().getRoundsUs().size(), 5);
}

}  // namespace
}  // namespace cultivar
