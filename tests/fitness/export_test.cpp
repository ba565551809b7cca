#include <gmock/gmock.h>

#include "mutators/splice.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/export/artefact.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tasks/rules.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::StartsWith;

constexpr const char* kProduct = "y[i] = x[2 * i] * w[i % 4];";
constexpr const char* kMarks = "prepared 1 1; not 2 3; tested 4 5; threads 40;";

/// Exports in the programs of tests/exports/, whose kernels mark their answers.
class GuardedExports : public WithPython {
 protected:
  /// No shape of an input shows `n`.
  Record<Task> sample(bool in_python = true) {
    return task_of({.inputs = {tensor("x", R"(["twice"])"), tensor("w", R"(["4"])"),
                               tensor("count", "null", "int64")},
                    .outputs = {tensor("y")},
                    .python = in_python ? "def run(x, w, count):\n    return x[::2] * "
                                          "w.repeat(len(x))[: len(x) // 2]"
                                        : "",
                    .element = kProduct,
                    .options = "constants: [w]\nranges: {n: {min: 4, max: 32, multiple_of: 2}}",
                    .sizes = {16, 63},
                    .sources = R"("count": {"type": "scalar", "value": 0})"})
        .with([](Task::Builder task) {
          for (Workload::Builder each : task.getWorkloads())
            each.getInputs()[2].getScalar().setInteger(each.getAxes()[0]);
        });
  }

  static Record<Task> problem(const std::string& name) {
    static const TempDir cache;
    const auto settings = Record<WorkerSettings>::build(
        [](WorkerSettings::Builder worker) { worker.setCache(cache.path().string()); });
    return load_task(fs::path{"tests/problems"} / name, {settings}).task;
  }

  [[nodiscard]] Record<Kernel> native(const std::string& source) const {
    return make_kernel(traits_of(target_).language, source);
  }
  [[nodiscard]] Record<Kernel> marking_native() const {
    return native(read_text("tests/exports/kernel.cpp"));
  }
  static Record<Kernel> marking_python() {
    return make_kernel(Language::PYTHON, read_text("tests/exports/kernel.py"));
  }

  Winner winner(const Record<Task>& task, const Record<Kernel>& kernel) {
    if (target_ == Target::CPU) return {task, kernel};
    const auto evaluation = evaluate(scale_task(), Purpose::SCREEN, {scale_kernel()});
    return {task, kernel, Record<Device>{evaluation->getDevice()}};
  }

  /// Returns its main file.
  fs::path write(const Winner& winner, std::string_view format) {
    const Artefact artefact = export_format(format).write(winner);
    write_files(out_.path(), artefact);
    return out_.path() / artefact.main;
  }

  /// Applies it too, and returns the patched file.
  fs::path patch(Winner winner, const Record<Kernel>& start, const std::string& saved) {
    winner.start = start;
    winner.start_name = fmt::format("start{}", facts_of(start->getLanguage()).suffix);
    write_file(out_.path() / winner.start_name, saved);
    EXPECT_TRUE(succeeds(fmt::format("patch -d $OUT -p1 <{}", write(winner, "patch").string())));
    return out_.path() / winner.start_name;
  }

  Record<Measurement> judged(const Winner& winner, std::string_view format) {
    return audit(winner.task, export_format(format).read_back(winner, write(winner, format)));
  }

  [[nodiscard]] Finished shell(const std::string& script) const {
    Command command{.arguments = {"/bin/sh", "-ec", "PATH=$PATH:/usr/local/cuda/bin; " + script},
                    .environment = inherited(
                        {"PATH", "HOME", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_VISIBLE_DEVICES"}),
                    .folder = fs::current_path()};
    for (const char* name :
         {"OUT", "PYTHONPATH", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR"})
      command.environment.push_back(fmt::format("{}={}", name, out_.path().string()));
    command.environment.push_back("TARGET=" + name_of(target_));
    return run_command(command, Seconds{500});
  }

  [[nodiscard]] testing::AssertionResult succeeds(const std::string& script) const {
    const Finished run = shell(script);
    return testing::AssertionResult{run.ok()} << run.output;
  }

  /// What use_source.cpp prints with this file.
  std::string marks_with(const Winner& winner, const fs::path& file) {
    const std::string compiler =
        target_ == Target::CPU
            ? "c++ -pthread -Wall"
            : fmt::format("nvcc -x cu -w -arch={}", winner.device->getArchitecture());
    return shell(fmt::format(
                     "{} -std=c++17 -I$OUT tests/exports/use_source.cpp {} -o $OUT/use; $OUT/use",
                     compiler, file.string()))
        .output;
  }

  TempDir out_;
};
RUN_ON_EACH_TARGET(GuardedExports);

TEST_P(GuardedExports, TorchModuleOfANativeKernelIsSafeInAProgram) {
  write(winner(sample(), marking_native()), "torch");
  EXPECT_TRUE(succeeds("python3 -B tests/exports/use_torch.py"));
}

TEST_P(GuardedExports, TorchModuleOfAPythonKernelIsSafeInAProgram) {
  write(winner(sample(), marking_python()), "torch");
  EXPECT_TRUE(succeeds("python3 -B tests/exports/use_torch.py"));
}

TEST_P(GuardedExports, KernelizedModuleKeepsItsOwnForwardForUntestedCalls) {
  write(winner(sample(), marking_python()), "hf-kernels");
  EXPECT_TRUE(succeeds("python3 -B tests/exports/use_kernelized.py"));
}

TEST_P(GuardedExports, SourceTakesANativeReferenceAlong) {
  const Winner sent = winner(sample(false), marking_native());
  EXPECT_EQ(marks_with(sent, write(sent, "source")),
            fmt::format("{} untested 0 0 0 0;{}", kMarks,
                        target_ == Target::CUDA ? " beside a graph 0; replayed 46;" : ""));
}

TEST_P(GuardedExports, CallLargerThanAnyTestedRunsTheReferenceUnlessItIsAWorkload) {
  Winner sent = winner(sample(false), marking_native());
  sent.most_bytes = 4 * (2 * 30 + 4 + 30);
  EXPECT_THAT(marks_with(sent, write(sent, "source")), testing::HasSubstr("tested 0 4;"));
}

TEST_P(GuardedExports, OtherScalarsAndOverlappingOutputsGetRightAnswers) {
  if (target_ != Target::CPU) GTEST_SKIP() << "both targets share this part of the guard";
  const auto task = task_of({.inputs = {tensor("x"), tensor("w", R"(["1"])"),
                                        tensor("gain", "null"), tensor("cut", "null", "int32")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = i < cut ? gain * w[0] * x[i] : 0;",
                             .options = "constants: [w]",
                             .sizes = {4, 8},
                             .sources = R"("gain": {"value": 2}, "cut": {"value": 8})"});
  const std::string parameters =
      "const float* x, const float* w, float gain, int32_t cut, float* y, int64_t n";
  // It folds a scalar into its weights, ignores another, and clears its output first.
  const auto kernel = native(fmt::format(R"(#include <cstdint>
static float factor;
extern "C" void prepare({0}) {{ factor = gain * w[0]; }}
extern "C" void run({0}) {{
  for (int i = 0; i < n; ++i) y[i] = 0;
  for (int i = 0; i < n; ++i) y[i] += factor * x[i];
}}
)",
                                         parameters));
  const fs::path file = write(winner(task, kernel), "source");
  write_file(out_.path() / "use.cpp", R"(#include <cstdio>
#include "cultivar_kernel.h"
alignas(256) float x[4] = {1, 1, 1, 1};
alignas(256) float w[1] = {5};
alignas(256) float y[4];
int main() {
  prepare(x, w, 2, 8, y, 4);
  run(x, w, 3, 8, y, 4), std::printf("%g", y[3]);
  run(x, w, 2, 1, y, 4), std::printf(" %g", y[3]);
  run(x, w, 2, 8, x, 4), std::printf(" %g", x[3]);
})");
  EXPECT_EQ(
      shell(fmt::format("c++ -I$OUT $OUT/use.cpp {} -o $OUT/use; $OUT/use", file.string())).output,
      "15 0 10");
}

TEST_P(GuardedExports, CudaSourceBuildsWithCMake) {
  if (target_ != Target::CPU || !shell("command -v nvcc cmake").ok())
    GTEST_SKIP() << "it runs once, with nvcc";
  target_ = Target::CUDA;
  const auto device = Record<Device>::build([](Device::Builder gpu) {
    gpu.setTarget(Target::CUDA);
    gpu.setArchitecture("sm_90a");
  });
  write({sample(false), marking_native(), device}, "source");
  write_file(out_.path() / "user/main.cpp", R"(#include "cultivar_kernel.h"
int main() { run(nullptr, nullptr, 0, nullptr, 0, nullptr); })");
  write_file(out_.path() / "user/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(user CXX)
add_subdirectory(.. export)
add_executable(user main.cpp)
target_link_libraries(user sample))");
  EXPECT_TRUE(succeeds("cmake -GNinja -S $OUT/user -B $OUT/built; cmake --build $OUT/built"));
}

TEST_P(GuardedExports, SourceThrowsWhereTheReferenceIsPyTorch) {
  const Winner sent = winner(sample(), marking_native());
  EXPECT_THAT(marks_with(sent, write(sent, "source")),
              StartsWith(fmt::format("{} threw sample: it was not tested at these axes", kMarks)));
}

TEST_P(GuardedExports, PatchKeepsTheCodeThatItReplacesEvenIfItWasPatchedBefore) {
  const Record<Task> task = sample();
  const std::string start =
      "#define STEP 2\nfloat scratch[1];\n" + kernel_for(task, replace_all(kProduct, "2", "STEP"));
  // A splice includes its own file.
  const Winner first = winner(task, splice(*task, {{1, marking_native()}}, {1, 1}, 1));
  const std::string expected = fmt::format("{} untested 0 0 0 0;", kMarks);
  const fs::path file = patch(first, native(start), start);
  EXPECT_THAT(marks_with(first, file), StartsWith(expected));

  const std::string patched = read_text(file);
  const Winner second = with_kernel(first, *native("// Tuned again.\n" + patched));
  EXPECT_THAT(marks_with(second, patch(second, native(patched), patched)), StartsWith(expected));
}

TEST_P(GuardedExports, PythonKernelIsGuardedWhereItStands) {
  const Winner sent = winner(sample(), marking_python());
  write(sent, "source");
  const std::string start =
      "knob: int = 2  # knob: 2, 4\n"
      "def run(x, w, count, y):\n    y[...] = x[::knob] * w.repeat(count)[:count]\n";
  patch(sent, make_kernel(Language::PYTHON, start), start);
  // The program's own folder has a kernel.py too.
  EXPECT_TRUE(succeeds(
      "mv $OUT/kernel.py $OUT/source.py; python3 -B tests/exports/use_functions.py source; "
      "python3 -B tests/exports/use_functions.py start"));
}

TEST_P(GuardedExports, RunThatTakesOnlyItsInputsIsCalledAsBeforeOncePatched) {
  const Record<Task> task = task_of({.inputs = {tensor("x")},
                                     .outputs = {tensor("y")},
                                     .python = "def run(x):\n    return 2 * x"});
  const auto solution = [&](const std::string& text) {
    write_file(folder_.path() / "own.py", text);
    return load_solution(folder_.path() / "own.py", *task);
  };
  const std::string start = "def run(values):\n    return 2 * values\n";
  Winner sent = winner(task, solution(replace_all(start, "2", "3")));
  sent.originals = Record<Originals>::build([&](Originals::Builder originals) {
    originals.initStarts(1).setWithCaveats(0, *make_file("start.py", start));
  });
  patch(sent, solution(start), start);
  EXPECT_TRUE(succeeds(R"(python3 -B -c "import os, start, torch
ones = lambda n: torch.ones(n, device=os.environ['TARGET'])
assert start.run(values=ones(96)).tolist() == [3] * 96
assert start.run(ones(5)).tolist() == [2] * 5")"));
}

TEST_P(GuardedExports, ModelNewFollowsItsWeightsAndKeepsToTheRules) {
  const Record<Task> task = problem("level1/7_Norm_Linear.py");
  const fs::path file = write(winner(task, make_kernel(Language::PYTHON, R"(import torch
def prepare(x, columns, shift, gain, weight, *rest):
    global turned
    turned = weight.t().clone()
def run(x, columns, shift, gain, weight, bias, scale, offset, mean, variance, out):
    normal = torch.nn.functional.batch_norm(x @ turned + bias, None, None, scale, offset, True)
    out.copy_(normal[:, columns] * gain + shift + 1)
)")),
                              "kernelbench");
  EXPECT_EQ(broken_rule(*task, read_text(file)), std::nullopt);
  EXPECT_TRUE(succeeds("python3 -B tests/exports/use_model.py " + file.string()));
}

TEST_P(GuardedExports, UsersOwnModelNewIsGuardedToo) {
  const Record<Task> task = problem("level1/7_Norm_Linear.py");
  const std::string start = replace_all(
      replace_all(
          replace_all(read_text("tests/problems/level1/7_Norm_Linear.py"), "Model", "ModelNew"),
          " pass", ""),
      "super()", "super(ModelNew, self)");
  const auto solution = [&](const std::string& text) {
    write_file(folder_.path() / "new.py", text);
    return load_solution(folder_.path() / "new.py", *task);
  };
  const Winner sent = winner(task, solution(replace_all(start, "+ shift", "+ shift + 1")));
  const fs::path file = write(sent, "kernelbench");
  EXPECT_EQ(broken_rule(*task, read_text(file)), std::nullopt);
  for (const fs::path& each : {file, patch(sent, solution(start), start)})
    EXPECT_TRUE(succeeds("python3 -B tests/exports/use_model.py " + each.string()));
}

TEST_P(GuardedExports, KernelWithNoStreamIsOrderedWithItsCallersAndPatchedInPlace) {
  const Record<Task> task = problem("histogram");
  const auto submission = [&](const std::string& text) {
    write_file(folder_.path() / "submission.py", text);
    return load_solution(folder_.path() / "submission.py", *task);
  };
  const std::string start =
      "import torch\ndef custom_kernel(data):\n    return torch.bincount(data[0], minlength=256)\n";
  const Winner sent = winner(task, submission(replace_all(start, "256)", "256) + 1")));
  write(sent, "torch");
  patch(sent, submission(start), start);
  write_file(out_.path() / "use.py",
             fmt::format(R"(import os, torch, start
from cultivar_histogram import op
device = os.environ["TARGET"]
with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
    for size, mark in ({}, 256), (77, 0):
        values = torch.zeros(size, dtype=torch.uint8, device=device)
        if device == "cuda":
            torch.cuda._sleep(100_000_000)
        values += 3
        for counts in op(values), start.custom_kernel((values, torch.empty(256, dtype=torch.int64, device=device))):
            assert counts[3] >= size and counts.sum() == size + mark, counts
)",
                         task->getWorkloads()[0].getInputs()[0].getDims()[0]));
  EXPECT_TRUE(succeeds("python3 $OUT/use.py"));
}

TEST_P(GuardedExports, GuardedFilesPassTheAuditWithConstantsAndANativeReference) {
  const Record<Task> task = sample(false);
  const std::string source =
      replace_all(replace_all(source_of(*marking_native()), "1.0F / 1024", "0"), "1000000", "1");
  const Winner sent = winner(task, native(source));
  EXPECT_TRUE(has_verdict(judged(sent, "source"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(judged(sent, "torch"), Verdict::PASS));
}

TEST_P(GuardedExports, InputsGetTheStridesThatTheTaskOrItsGeneratorGives) {
  const Record<Task> task = task_of(
      {.inputs = {tensor("x", R"(["n", "2"])"), tensor("z", R"(["n", "2"])")},
       .outputs = {tensor("y")},
       .python = "def run(x, z):\n    return x[:, 1] + z[:, 1]\ndef make(axes, device):\n"
                 "    return {k: torch.randn(2, axes['n'], device=device).t() for k in 'xz'}",
       .options = "strides: {z: [1, twice]}\nranges: {n: {min: 2, max: 200}}",
       .sources = R"("x": {"type": "custom"}, "z": {"type": "custom"})",
       .definition = R"("custom_inputs_entrypoint": "make",)"});
  Winner sent = winner(task, native(kernel_for(task, "y[i] = x[n + i] + z[2 * n + i] + 1;")));
  sent.survey = Record<Survey>{evaluate(task, Purpose::BASELINE, {""})->getSurvey()};
  write(sent, "torch");
  write_file(out_.path() / "use.py", R"(import os, torch
from cultivar_sample import op
for n, mark in (96, 1), (50, 0):
    x, z = torch.randn(2, n, 2, device=os.environ["TARGET"])
    assert torch.allclose(op(x, z), x[:, 1] + z[:, 1] + mark, atol=1e-5)
)");
  EXPECT_TRUE(succeeds("python3 $OUT/use.py"));
}

}  // namespace
}  // namespace cultivar
