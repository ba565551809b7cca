// Kernels as real code bases have them: in place, strided, prepared, in several files, or large.

#include <gmock/gmock.h>

#include "mutators/splice.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

class RealKernels : public OnEachTarget {
 protected:
  /// It does `preparing` for each `i` when it is asked to prepare, and `element` when it runs.
  [[nodiscard]] std::string prepared_kernel(const Record<Task>& task, const std::string& preparing,
                                            const std::string& element) const {
    return kept("float ready[4096]") + kernel_for(task, element) +
           replace_all(replace_all(kernel_for(task, preparing), "void run(", "void prepare("),
                       "each", "ahead");
  }
};
RUN_ON_EACH_TARGET(RealKernels);

TEST_P(RealKernels, InPlaceOutputStartsAsItsInput) {
  const auto task = task_of({.inputs = {tensor("x"), tensor("b")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = x[i] + b[i];",
                             .options = "in_place: {y: x}"});
  EXPECT_TRUE(has_verdict(audit(task, kernel_for(task, "y[i] += b[i];", "if (x != y) abort();")),
                          Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, kernel_for(task, "")), Verdict::WRONG));
}

TEST_P(RealKernels, StridedInputHasItsGaps) {
  const auto task = task_of({.inputs = {tensor("x", R"(["n", "2"])")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = x[i] + x[193 + i];",
                             .options = "strides: {x: [1, 2 * n + 1]}"});
  EXPECT_TRUE(
      has_verdict(screen(task, kernel_for(task, "y[i] = x[i] + x[2 * n + 1 + i];"), Scrutiny::FULL),
                  Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, kernel_for(task, "y[i] = x[2 * i] + x[2 * i + 1];")),
                          Verdict::WRONG));
}

TEST_P(RealKernels, OnlyDeclaredConstantsCanBePrepared) {
  Sketch sketch{.inputs = {tensor("x"), tensor("w")},
                .outputs = {tensor("y")},
                .element = "y[i] = x[i] * sinf(w[i]);",
                .sizes = {96, 200}};
  const auto changing = task_of(sketch);
  const std::string caching =
      kept("float ready[4096]") +
      kernel_for(changing, "if (ready[i] == 0) ready[i] = sinf(w[i]); y[i] = x[i] * ready[i];");
  EXPECT_TRUE(has_verdict(screen(changing, caching), Verdict::WRONG, "on n=96"));

  sketch.options = "constants: [w]";
  const auto task = task_of(sketch);
  EXPECT_TRUE(has_verdict(
      audit(task, prepared_kernel(task, "ready[i] = sinf(w[i]);", "y[i] = x[i] * ready[i];")),
      Verdict::PASS));
  EXPECT_TRUE(has_verdict(
      screen(task, prepared_kernel(task, "ready[i] = x[i] * sinf(w[i]);", "y[i] = ready[i];")),
      Verdict::WRONG));
}

TEST_P(RealKernels, SeveralFilesBuildWithTheirOwnFlagsAndLibraries) {
  const auto kernel =
      make_kernel(traits_of(target_).language,
                  "#include \"parts/factor.h\"\n" +
                      scale_kernel("y[i] = gain * x[i];", "gain *= factor();"))
          .with([](Kernel::Builder whole) {
            const Record<File> entry{whole.getFiles()[0]};
            auto files = whole.initFiles(3);
            files.setWithCaveats(0, *entry);
            files[1].setPath("parts/factor.h");
            files[1].setContent("float factor();\n");
            files[2].setPath("parts/factor.cpp");
            files[2].setContent(
                "#include <zlib.h>\nfloat factor() { return adler32(0, nullptr, 0) * ONE; }\n");
            whole.setFlags({"-DONE=1"});
            whole.setLibraries({"z"});
          });
  EXPECT_TRUE(has_verdict(audit(scale_task(), kernel), Verdict::PASS));
}

TEST_P(RealKernels, SpliceSendsEachShapeToItsPart) {
  const auto task = task_of({.inputs = {tensor("x"), tensor("w")},
                             .outputs = {tensor("y")},
                             .element = "y[i] = x[i] * w[i];",
                             .options = "constants: [w]",
                             .sizes = {96, 200, 300}});
  // Each is right on its own shapes alone, and both use the same names.
  const auto part = [&](const std::string& source, const char* right) {
    return make_kernel(
        traits_of(target_).language,
        fmt::format("#define RIGHT {}\nconstexpr int kOne = 1;  // knob: 1 2\n{}", right, source));
  };
  const auto spliced = splice(
      *task,
      {{4, part(kernel_for(task, "y[i] = x[i] * w[i] * kOne * (RIGHT);"), "n != 200")},
       {9,
        part(prepared_kernel(task, "ready[i] = w[i];", "y[i] = x[i] * ready[i] * kOne * (RIGHT);"),
             "n == 200")}},
      {4, 9, 4}, 4);
  EXPECT_TRUE(has_verdict(audit(task, spliced), Verdict::PASS));
}

TEST_P(RealKernels, PythonSpliceSendsEachShapeToItsPart) {
  require_python();
  if (IsSkipped()) return;
  const auto part = [](int n) {
    return make_kernel(
        Language::PYTHON,
        fmt::format("N = {}  # knob: 1 2\ndef run(x, gain, y):\n    y[:N] = gain * x\n", n));
  };
  EXPECT_TRUE(has_verdict(
      audit(scale_task(), splice(*scale_task(), {{1, part(1000)}, {2, part(4096)}}, {1, 2}, 1)),
      Verdict::PASS));
}

TEST_P(RealKernels, WorkloadThatFillsHalfTheDeviceIsJudged) {
  device_memory_gib_ = 1.0 / 64;
  const auto task = scale_task({1000, 1 << 20});
  EXPECT_TRUE(has_verdict(screen(task, scale_kernel(), Scrutiny::FULL), Verdict::PASS));
  EXPECT_TRUE(has_verdict(screen(task, scale_kernel("y[i] = gain * x[i] + (i == 999999);")),
                          Verdict::WRONG, "y[999999]"));
  EXPECT_THAT(
      message_of<PermanentlyUnavailable>([&] { screen(scale_task({1 << 22}), scale_kernel()); }),
      testing::HasSubstr("takes 32 MiB"));
}

TEST_P(RealKernels, WorkloadsThatTogetherExceedTheDeviceAreJudged) {
  device_memory_gib_ = 1.0 / 256;
  std::vector<std::int64_t> sizes(16);
  for (std::int64_t size = 40'000; std::int64_t& each : sizes) each = size++;
  EXPECT_TRUE(has_verdict(screen(scale_task(sizes), scale_kernel()), Verdict::PASS));
  EXPECT_TRUE(
      has_verdict(screen(scale_task(sizes), scale_kernel("y[i] = gain * x[i] + (i == 40014);")),
                  Verdict::WRONG, "on n=40015"));
}

TEST_P(RealKernels, ManyTasksStayOpen) {
  const auto surveys = [&](std::int64_t size) {
    const auto found = evaluate(scale_task({size}), Purpose::SCREEN, {scale_kernel()});
    return std::ranges::any_of(to_vector(found->getStages()), [](StageTime::Reader stage) {
      return stage.getPath() == "surveying the task/running the reference";
    });
  };
  for (std::int64_t size = 7001; size <= 7006; ++size) EXPECT_TRUE(surveys(size));
  for (std::int64_t size = 7001; size <= 7006; ++size) EXPECT_FALSE(surveys(size));
}

}  // namespace
}  // namespace cultivar
