#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "fitness/evaluator.h"
#include "tests/support/message_of.h"

namespace cultivar {

/// A real builder, judge and runners, shared by the tests of one process.
class Rig : public testing::Test {
 protected:
  /// Skips the test where there is no GPU, unless CULTIVAR_REQUIRE_GPU says that there must be.
  void use_target(Target target);

  [[nodiscard]] Evaluator& evaluator() const;

  /// The sample task, y[n] = gain * x[n], with a reference for this target.
  [[nodiscard]] Record<Task> scale_task() const;

  /// A kernel for that task that runs `element` for each `i`, after `before` has run on the host.
  [[nodiscard]] std::string scale_kernel(const std::string& element = "y[i] = gain * x[i];",
                                         const std::string& before = "") const;

  /// An empty source stands for the reference.
  Record<Evaluation> evaluate(const Record<Task>& task, Purpose purpose,
                              const std::vector<std::string>& sources);
  Record<Measurement> screen(const Record<Task>& task, const std::string& source);
  Record<Measurement> screen(const std::string& source) { return screen(scale_task(), source); }

  Target target_ = Target::CPU;
  double call_timeout_seconds_ = 30;
};

/// A test that every target must pass.
class OnEachTarget : public Rig, public testing::WithParamInterface<Target> {
 protected:
  void SetUp() override { use_target(GetParam()); }
};

std::string target_suffix(const testing::TestParamInfo<Target>& info);

#define RUN_ON_EACH_TARGET(suite) \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(Target::CPU, Target::CUDA), target_suffix)

/// Whether the measurement has this verdict, and a reason that holds `words`.
testing::AssertionResult has_verdict(const Record<Measurement>& found, Verdict verdict,
                                     std::string_view words = "");

}  // namespace cultivar
