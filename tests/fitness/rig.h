#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "fitness/evaluator.h"
#include "support/installation.h"
#include "tests/support/message_of.h"

namespace cultivar {

/// A task to write to disk. Its axes are n, which varies, and twice = 2 * n.
struct Sketch {
  std::vector<std::string> inputs;  ///< Each from `tensor`.
  std::vector<std::string> outputs;
  std::string python;   ///< The reference, quoted with ' alone; or else
  std::string element;  ///< what a native one does for each `i`.
  std::string options;  ///< Its cultivar.yaml.
  std::vector<int> sizes{96};
  std::string sources;     ///< Each workload's `inputs`.
  std::string definition;  ///< More of it.
};

/// A benchmark's problem, whose description is cached for this process alone.
Record<Task> read_problem(const fs::path& path);

std::string tensor(std::string_view name, std::string_view shape = R"(["n"])",
                   std::string_view dtype = "float32");

/// A real builder, judge and runners, shared by the tests of one process. A kernel whose source
/// starts with "import" is Python.
class Rig : public testing::Test {
 protected:
  /// Skips the test where there is no GPU, unless CULTIVAR_REQUIRE_GPU says that there must be.
  void use_target(Target target);
  /// Likewise where there is no PyTorch.
  static void require_python();

  /// One that sandboxes can read.
  static const fs::path& shown_folder();

  /// The sample task, y[n] = gain * x[n], with a reference for this target.
  [[nodiscard]] Record<Task> scale_task(const std::vector<std::int64_t>& sizes = {1000,
                                                                                  4096}) const;
  Record<Task> task_of(const Sketch& sketch);

  /// A kernel that runs `element` for each `i` under `n`, after `before` has run on the host.
  [[nodiscard]] std::string kernel_for(const Record<Task>& task, const std::string& element,
                                       const std::string& before = "") const;
  [[nodiscard]] std::string scale_kernel(const std::string& element = "y[i] = gain * x[i];",
                                         const std::string& before = "") const;
  /// Declares an array that lasts between calls, and that `element` can use.
  [[nodiscard]] std::string kept(const std::string& declaration) const;

  /// An empty source stands for the reference.
  Record<Evaluation> evaluate(const Record<Task>& task, Purpose purpose,
                              const std::vector<std::string>& sources,
                              const std::function<void(EvaluateJob::Builder)>& more = {});
  Record<Measurement> screen(const Record<Task>& task, const std::string& source,
                             Scrutiny scrutiny = Scrutiny::NONE);
  Record<Measurement> screen(const std::string& source) { return screen(scale_task(), source); }
  Record<Measurement> audit(const Record<Task>& task, const std::string& source) {
    return screen(task, source, Scrutiny::AUDIT);
  }
  Record<Measurement> audit(const Record<Task>& task, const Record<Kernel>& kernel);

  Target target_ = Target::CPU;
  double call_timeout_seconds_ = 30;
  double device_memory_gib_ = 0;
  std::string rules_ = "strict";
  std::optional<bool> queue_launches_;  ///< Empty: as the rules have it.
  std::string sandbox_ = environment_variable("CULTIVAR_TEST_SANDBOX").value_or("auto");
  TempDir folder_;  ///< The sketched task's.

 private:
  [[nodiscard]] Evaluator& evaluator() const;
};

/// A test that every target must pass.
class OnEachTarget : public Rig, public testing::WithParamInterface<Target> {
 protected:
  void SetUp() override { use_target(GetParam()); }
};

class WithPython : public OnEachTarget {
 protected:
  void SetUp() override {
    require_python();
    OnEachTarget::SetUp();
  }
};

std::string target_suffix(const testing::TestParamInfo<Target>& info);

#define RUN_ON_EACH_TARGET(suite) \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(Target::CPU, Target::CUDA), target_suffix)

/// Whether the measurement has this verdict, and a reason that holds `words`.
testing::AssertionResult has_verdict(const Record<Measurement>& found, Verdict verdict,
                                     std::string_view words = "");

/// Its notes, one a line.
std::string notes_of(const Record<Measurement>& found);

}  // namespace cultivar
