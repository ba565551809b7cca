#include <gmock/gmock.h>

#include "protocol/fields.h"
#include "tasks/export/artefact.h"
#include "tasks/gpu_mode/task_file.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_source.h"
#include "tasks/kernel/python_text.h"
#include "tasks/kernel/signature.h"
#include "tasks/load.h"
#include "tasks/rules.h"
#include "tasks/shapes/sizes.h"
#include "tasks/sol/baselines.h"
#include "tests/support/has_torch.h"
#include "tests/support/message_of.h"
#include "tests/tasks/task_folder.h"

namespace cultivar {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// A copy of tests/problems, under a name that needs quoting.
class Benchmarks : public testing::Test {
 protected:
  Benchmarks() { fs::copy("tests/problems", folder_, fs::copy_options::recursive); }

  [[nodiscard]] Reading reading() const {
    return {Record<WorkerSettings>::build(
        [&](WorkerSettings::Builder worker) { worker.setCache(scratch_.path().string()); })};
  }

  /// Why histogram/task.yml is refused with this edit.
  [[nodiscard]] std::string refusal(std::string_view from, std::string_view to) const {
    const fs::path file = folder_ / "histogram/task.yml";
    write_file(file, replace_all(read_file("tests/problems/histogram/task.yml"), from, to));
    return message_of<InputError>([&] { const TaskFile read{file}; });
  }

  TempDir scratch_;
  fs::path folder_ = scratch_.path() / "mes problèmes";
};

TEST_F(Benchmarks, KernelBenchLevelIsReadWithoutItsTensors) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const Suite suite = load_tasks(folder_ / "level1", reading());
  // The refused one has an input of 256 GiB.
  EXPECT_THAT(suite.refusals,
              ElementsAre(HasSubstr("11_Dropout.py: line 6: its reference is random (dropout)")));
  ASSERT_EQ(suite.tasks.size(), 2);

  const Task::Reader task = *suite.tasks[0].task;
  EXPECT_THAT(signature_of(task, Target::CPU),
              AllOf(HasSubstr("const int64_t* columns, float shift"), HasSubstr("linear_weight"),
                    HasSubstr("norm_running_var")));
  const auto inputs = task.getWorkloads()[0].getInputs();
  EXPECT_EQ(inputs[1].getRandom().getKind(), Distribution::Kind::INTEGERS);
  EXPECT_EQ(inputs[1].getRandom().getHigh(), 16);
  EXPECT_TRUE(inputs[3].isCustom()) << "3 * randn is no plain distribution";
  EXPECT_NEAR(inputs[4].getRandom().getHigh(), 0.25, 1e-9);
  EXPECT_TRUE(task.getInputs()[4].getConstant());
  EXPECT_EQ(task.getWorkloads()[0].getTolerance().getMaxAtol(), 1e-4);
}

TEST_F(Benchmarks, ModuleIsRefusedOnlyForItsTrueCause) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const auto write = [&](const std::string& name, std::string_view body,
                         std::string_view more = "") {
    write_file(folder_ / "forms" / (name + ".py"), fmt::format(R"(import torch
class Own(torch.nn.Module):
    def forward(self, x):
        {}
def get_inputs(): return [torch.randn(4, 6)]
def get_init_inputs(): return []
{})",
                                                               body, more));
  };
  write("a_replaced",
        "w = torch.randn(6); w.copy_(x[0]); return x * w + torch.zeros_like(torch.rand(6))");
  // With data, this would take 384 GiB.
  write("a_set",
        "l = torch.nn.Linear(6, 1 << 34, False).to(x.device); l.weight = torch.nn.Parameter(x); "
        "return l(x)");
  write("b_partly", "w = torch.randn(6); w[:3] = 1; return x * w");
  write("c_in_place", "y = x.clone(); y[0].add_(torch.rand(6)); return y");
  write("d_branch", "return x if torch.rand(()) > 0.5 else -x");
  write("e_two", "return x", "class Other(torch.nn.Module): ...");
  write("f_number", "return x, 3");
  const Suite suite = load_tasks(folder_ / "forms", reading());
  ASSERT_EQ(suite.tasks.size(), 2);
  EXPECT_EQ(str(suite.tasks[0].task->getName()), "a_replaced");
  EXPECT_THAT(suite.refusals,
              ElementsAre(HasSubstr("line 4: its reference is random (torch.randn)"),
                          HasSubstr("random (torch.rand)"), HasSubstr("random (torch.rand)"),
                          HasSubstr("any of Own, Other may be its model"),
                          HasSubstr("forward returns int")));
}

TEST_F(Benchmarks, ProblemSeesTheUsersModelsWhereTheyAreReadableAndAsTheyNowAre) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const TempDir models;
  setenv("HF_HUB_CACHE", models.path().c_str(), 1);
  write_file(folder_ / "wide.py", R"(import os, pathlib, torch
Model = torch.nn.ReLU
def get_inputs():
    return [torch.randn(int(pathlib.Path(os.environ["HF_HUB_CACHE"], "width").read_text()))]
def get_init_inputs(): return []
)");
  const Reading shown{reading().settings.with(
      [&](WorkerSettings::Builder worker) { worker.setReadable(models.path().string()); })};
  for (const int width : {5, 7}) {
    write_file(models.path() / "width", std::to_string(width));
    const LoadedTask loaded = load_task(folder_ / "wide.py", shown);
    EXPECT_EQ(loaded.task->getWorkloads()[0].getInputs()[0].getDims()[0], width);
  }
  EXPECT_THAT(message_of<InputError>([&] { load_task(folder_ / "wide.py", reading()); }),
              HasSubstr("list that folder in worker.readable"));
  unsetenv("HF_HUB_CACHE");
}

TEST_F(Benchmarks, GpuModeKeepsItsCasesRankingAndChecker) {
  if (!has_torch()) GTEST_SKIP() << "python3 has no PyTorch";
  const LoadedTask loaded = load_task(folder_ / "histogram", reading());
  const Task::Reader task = *loaded.task;
  EXPECT_EQ(signature_of(task, Target::CUDA),
            R"(extern "C" void run(const uint8_t* values, int64_t* counts, int64_t size))");
  EXPECT_EQ(task.getObjective(), Objective::LAST);
  std::vector<std::string> cases;
  for (const Workload::Reader each : task.getWorkloads())
    cases.push_back(fmt::format("{} {}", each.getId(), each.getWeight()));
  EXPECT_THAT(cases, ElementsAre("test-0 0", "benchmark-0 1", "benchmark-1 1"));
  EXPECT_EQ(task.getWorkloads()[0].getTolerance().getMaxAtol(), 0.5);
  EXPECT_EQ(str(loaded.originals->getLeaderboard()), "histogram_v9");

  for (const char* name : {"histogram/task.yml", "histogram/reference.py"}) {
    const std::string text = read_file(folder_ / name);
    write_file(folder_ / name, "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n"));
  }
  EXPECT_EQ(load_task(folder_ / "histogram/task.yml", reading()).task, loaded.task);
}

TEST_F(Benchmarks, TaskFileIsRefusedWithItsLineAndCause) {
  EXPECT_THAT(refusal("lang:", "multi_gpu: true\nlang:"),
              HasSubstr("task.yml:6: multi_gpu: it needs several GPUs"));
  EXPECT_THAT(refusal("lang:", "ranking_by: goem\nlang:"), HasSubstr("'geom'"));
  EXPECT_THAT(refusal("8192", "08192"),
              HasSubstr("task.yml:15: size: '08192' could be read two ways"));
  EXPECT_THAT(refusal("8192", "[1, [2]]"), HasSubstr("a list may hold only whole numbers"));
  EXPECT_THAT(refusal("../utils.py", "../competition.yaml"), HasSubstr("no Python file"));
  EXPECT_THAT(refusal("benchmarks:", "other:"), HasSubstr("nothing to time"));
  EXPECT_THAT(refusal("lang:", "deep: " + std::string(100'000, '[') + "\nlang:"),
              HasSubstr("task.yml:"));
}

TEST(Rules, AreThoseOfTheTasksLeaderboard) {
  const auto broken = [](Benchmark benchmark, std::string_view source) {
    const auto task = sample_task().with([&](Task::Builder each) { each.setBenchmark(benchmark); });
    return broken_rule(*task, source).value_or("");
  };
  EXPECT_THAT(broken(Benchmark::GPU_MODE, "int a;\n// Streaming loads"),
              HasSubstr("// Streaming loads"));
  EXPECT_THAT(broken(Benchmark::KERNELBENCH, "for (int pass = 0;;)"), HasSubstr("`pass`"));
  EXPECT_EQ(broken(Benchmark::KERNELBENCH, "int bypass, passes;  // a pass"), "");
  EXPECT_THAT(broken(Benchmark::NKIBENCH, "t = nl.bfloat16"), HasSubstr("`float16`"));
  EXPECT_EQ(broken(Benchmark::NKIBENCH, "pass  # no float16"), "");
  EXPECT_EQ(broken(Benchmark::SOL_EXEC_BENCH, "pass stream"), "");
}

Winner winner_on(const char* device_class, const char* flag = "-lineinfo") {
  return {.task = sample_task(),
          .kernel = make_kernel(Language::CUDA, "").with([&](Kernel::Builder kernel) {
            kernel.setFlags({flag});
          }),
          .device = Record<Device>::build([&](Device::Builder device) {
            device.setTarget(Target::CUDA);
            device.setDeviceClass(device_class);
            device.setArchitecture("sm_75");
          })};
}

TEST(Winners, GpuIsNamedWithoutItsBrand) {
  EXPECT_EQ(gpu_of(winner_on("tesla-t4")), "T4");
  EXPECT_EQ(gpu_of(winner_on("h100-80gb-hbm3")), "H100");
}

TEST(Winners, SolSolutionPinsTheArithmeticThatItWasJudgedWith) {
  const auto written = [](const char* flag) {
    return export_format("sol-execbench").write(winner_on("b200", flag)).files.at("solution.json");
  };
  EXPECT_THAT(written("-lineinfo"), AllOf(HasSubstr("--ftz=false"), HasSubstr("--prec-div=true"),
                                          HasSubstr("--prec-sqrt=true")));
  EXPECT_THAT(written("-ftz=true"),
              AllOf(testing::Not(HasSubstr("ftz=false")), HasSubstr("--prec-div=true")));
  EXPECT_THAT(written("--use_fast_math"), testing::Not(HasSubstr("--prec")));
}

TEST(PythonText, AnyFileSurvivesBeingAString) {
  const TextFiles files{{"a \"b\".cu", "puts(\"\\n\");\\\n"}, {"quotes.py", "\\''',\n''',\n"}};
  EXPECT_EQ(parse_python_files(python_files(files)), files);
  EXPECT_EQ(parse_python_files(python_files(files) + " | more"), std::nullopt);
  EXPECT_EQ(python_string("a\"\n"), R"("a\"\x0a")");
}

TEST(PythonText, OnlyTheTopLevelDefinesAName) {
  for (const char* source : {"def f(x): pass", "class f(g): pass", "f = 1", "from m import g, f",
                             "import g as f", "from m import (f, g)"})
    EXPECT_TRUE(python_defines(source, "f")) << source;
  for (const char* source :
       {"class g:\n    def f(x): pass", "s = '''\ndef f(): pass\n'''", "ff = 1", "# f = 1",
        "def g():\n\tf = 1", "import f as g", "import m.f"})
    EXPECT_FALSE(python_defines(source, "f")) << source;
}

class Solutions : public TaskFolder {
 protected:
  [[nodiscard]] std::string refusal_of(const std::string& name, std::string_view text) const {
    write(name, text);
    return message_of<InputError>([&] { load_solution(folder() / name, *load().task); });
  }
};

TEST_F(Solutions, AreRefusedWithTheCause) {
  const auto with = [&](std::string_view entry, std::string_view source) {
    return refusal_of(
        "solution.json",
        fmt::format(R"({{"spec": {{"entry_point": "{}"}}, "sources": [{}]}})", entry, source));
  };
  EXPECT_THAT(with("k.py", R"({"path": "k.py", "content": ""})"), HasSubstr("FILE::FUNCTION"));
  EXPECT_THAT(with("k.py::f(); g", R"({"path": "k.py", "content": ""})"),
              HasSubstr("FILE::FUNCTION"));
  EXPECT_THAT(with("k.py::f", R"({"path": "j.py", "content": ""})"),
              HasSubstr("not among the sources"));
  EXPECT_THAT(with("k.py::f", R"({"path": "../k.py", "content": ""})"), HasSubstr("leads out"));
  EXPECT_THAT(with("k.py::f", R"({"path": "k.py"})"), HasSubstr("no file 'k.py' is beside it"));
  EXPECT_THAT(with("k.py::run", R"({"path": "k.py", "content": "go = 1"})"),
              HasSubstr("has no 'run'"));
  EXPECT_THAT(refusal_of("new.py", "class ModelNew: pass"),
              HasSubstr("a solution for KernelBench"));
}

TEST_F(Solutions, AxisThatNoShapeShowsIsLookedUpOrRefused) {
  edit("definition.json", R"("axes": {)", R"("axes": {"k": {"type": "var"}, )");
  const auto axes_with = [&](int second_n) {
    write("workload.jsonl", fmt::format(R"({{"uuid": "a", "axes": {{"n": 8, "k": 1}}}}
{{"uuid": "b", "axes": {{"n": {}, "k": 2}}}})",
                                        second_n));
    return Sizes{*load().task, Sizes::Dialect::python}.variable_axes();
  };
  EXPECT_THAT(axes_with(9), ElementsAre("{(8, ): 1, (9, ): 2, }[(int(inputs[0].shape[0]), )]",
                                        "inputs[0].shape[0]"));
  EXPECT_THAT(message_of<InputError>([&] { axes_with(8); }), HasSubstr("shows 'k'"));
}

TEST(SolScore, CaveatSaysWhatDiffersFromTheLeaderboard) {
  EXPECT_THAT(sol_score_caveat("h100-80gb-hbm3"), HasSubstr("search on a B200"));
  EXPECT_THAT(sol_score_caveat("b200"),
              AllOf(HasSubstr("-lgc 1500"), testing::Not(HasSubstr("another device"))));
}

TEST_F(Solutions, SolScoreIsAHalfAtTheBaselineAndOneAtTheBound) {
  write("times.json", R"({"data": {"name": "scale", "workloads": [
    {"axes": {"n": 64}, "baseline_latency_ms": 0.05, "sol_ms": 0.01},
    {"uuid": "a", "baseline_latency_ms": 0.004, "sol_ms": 0.002}]}})");
  const SolBaselines baselines{folder() / "times.json"};
  const Record<Task> task = load().task;
  EXPECT_DOUBLE_EQ(baselines.score(*task, {4, 10}).value_or(-1), 0.75);
  EXPECT_EQ(baselines.score(*task, {}), 0);
  EXPECT_EQ(SolBaselines{}.score(*task, {4, 10}), std::nullopt);

  edit("times.json", "64", "65");
  EXPECT_THAT(message_of<InputError>(
                  [&] { return SolBaselines{folder() / "times.json"}.score(*task, {4, 10}); }),
              HasSubstr("none fit n=64"));
}

}  // namespace
}  // namespace cultivar
