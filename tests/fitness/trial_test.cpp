// Screens of further knob settings, which take short cuts.

#include <gmock/gmock.h>

#include <future>

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/host_resources.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tests/fitness/rig.h"

namespace cultivar {
namespace {

using testing::Each;
using testing::ElementsAre;

class Trials : public OnEachTarget {
 protected:
  Record<Evaluation> try_setting(const Record<Task>& task, const std::string& source,
                                 const std::function<void(EvaluateJob::Builder)>& more = {}) {
    return evaluate(task, Purpose::SCREEN, {source}, [&](EvaluateJob::Builder job) {
      job.setTrialOf(family_);
      if (more) more(job);
    });
  }

  Record<Measurement> screen_setting(const Record<Task>& task, const std::string& source) {
    return Record<Measurement>{try_setting(task, source)->getMeasurements()[0]};
  }

  /// How many timed calls each of eight workloads gets beside a family with these latencies.
  std::vector<unsigned> samples_beside(const std::vector<double>& family_us) {
    const auto found = try_setting(scale_task({100, 200, 300, 400, 500, 600, 700, 800}),
                                   unheard_of(), [&](EvaluateJob::Builder job) {
                                     job.setMaySample(true);
                                     fill(job.initFamilyUs(8), family_us);
                                   });
    std::vector<unsigned> samples;
    for (const Timing::Reader timing : found->getMeasurements()[0].getWorkloads()) {
      samples.push_back(timing.getSamples());
      EXPECT_GT(timing.getLatencyUs(), 0);
    }
    return samples;
  }

  /// A right kernel with machine code of its own, whose host does `before` in each call.
  [[nodiscard]] std::string unheard_of(const std::string& before = "") const {
    return scale_kernel("y[i] = gain * x[i];",
                        fmt::format("if (n == {}) abort(); {}", secret_number() >> 2, before));
  }

  std::uint64_t family_ = secret_number() | 1;
};
RUN_ON_EACH_TARGET(Trials);

TEST_P(Trials, HeavyTaskIsSampledAndTheRestEstimated) {
  EXPECT_THAT(samples_beside(std::vector<double>(8, 5000)), ElementsAre(0, 4, 0, 4, 0, 4, 0, 4));
}

TEST_P(Trials, SettingThatLosesItsRaceGoesNoFurther) {
  EXPECT_THAT(samples_beside(std::vector<double>(8, 1e-3)), ElementsAre(0, 4, 0, 4, 0, 4, 0, 4));
  EXPECT_THAT(samples_beside(std::vector<double>(8, 1000)), Each(4));
}

TEST_P(Trials, SettingThatGainsOnOneWorkloadIsTimedOnAll) {
  EXPECT_THAT(samples_beside({1e-3, 1e-3, 1e-3, 1e-3, 1e-3, 1e-3, 1e-3, 1000}), Each(4));
}

TEST_P(Trials, KnownMachineCodeIsNotRunAgain) {
  const std::string source = unheard_of();
  const auto first =
      evaluate(scale_task(), Purpose::SCREEN, {"constexpr int kIdle = 1;\n" + source});
  const auto again = try_setting(scale_task(), "constexpr int kIdle = 22;\n" + source,
                                 [](auto job) { job.getContenders()[0].setVariant(7); });
  EXPECT_EQ(again->getJudgeSeconds(), 0);
  EXPECT_EQ(again->getMeasurements()[0].getVariant(), 7);
  EXPECT_EQ(again->getMeasurements()[0].getLatencyUs(), first->getMeasurements()[0].getLatencyUs());

  EXPECT_GT(try_setting(scale_task(), unheard_of())->getJudgeSeconds(), 0);
  EXPECT_GT(try_setting(scale_task({96}), "constexpr int kIdle = 1;\n" + source)->getJudgeSeconds(),
            0);
  EXPECT_GT(evaluate(scale_task(), Purpose::SCREEN, {"constexpr int kIdle = 1;\n" + source})
                ->getJudgeSeconds(),
            0);
}

TEST_P(Trials, WrongSettingFailsAndTheNextPasses) {
  EXPECT_TRUE(has_verdict(screen_setting(scale_task(), unheard_of()), Verdict::PASS));
  EXPECT_TRUE(
      has_verdict(screen_setting(scale_task(), scale_kernel("y[i] = gain * x[i] + (i == 2000);")),
                  Verdict::WRONG, "on n=4096"));
  EXPECT_TRUE(
      has_verdict(screen_setting(scale_task(), scale_kernel("y[i] = gain * x[i]; y[n] = 1;")),
                  Verdict::WRONG, "out of bounds"));
  EXPECT_TRUE(has_verdict(screen_setting(scale_task(), unheard_of()), Verdict::PASS));
}

TEST_P(Trials, SettingThatWorksOnlyAtFirstFails) {
  const std::string tiring = unheard_of("static int calls; if (++calls > 2) return;");
  EXPECT_TRUE(has_verdict(screen_setting(scale_task({1000}), tiring), Verdict::WRONG));
}

TEST_P(Trials, SettingIsNotBlamedForWhatAnEarlierOneLeft) {
  EXPECT_TRUE(has_verdict(screen_setting(scale_task(), unheard_of(R"(setenv("LEFT", "", 1);)")),
                          Verdict::PASS));
  EXPECT_TRUE(has_verdict(
      screen_setting(scale_task(), unheard_of(R"(if (getenv("LEFT")) abort();)")), Verdict::PASS));
}

class GpuTrials : public Trials {};
INSTANTIATE_TEST_SUITE_P(On, GpuTrials, testing::Values(Target::CUDA), target_suffix);

TEST_P(GpuTrials, OneFamilySharesARunnerUntilAnyOtherKernelRuns) {
  const auto marks = [&] {
    return screen_setting(scale_task(), unheard_of(R"(setenv("LEFT", "", 1);)"));
  };
  const std::string needs_mark = R"(if (!getenv("LEFT")) abort();)";
  marks();
  EXPECT_TRUE(has_verdict(screen_setting(scale_task(), unheard_of(needs_mark)), Verdict::PASS));
  ++family_;
  EXPECT_TRUE(has_verdict(screen_setting(scale_task(), unheard_of(needs_mark)), Verdict::CRASH));
  marks();
  screen(scale_task({96}), scale_kernel());
  EXPECT_TRUE(has_verdict(screen_setting(scale_task(), unheard_of(needs_mark)), Verdict::CRASH));
}

TEST_P(GpuTrials, EachPythonSettingImportsItsOwnFiles) {
  const auto with_factor = [&](const char* factor) {
    const auto file = [](const char* path, const std::string& content) {
      return Record<File>::build([&](File::Builder made) {
        made.setPath(path);
        made.setContent(content);
      });
    };
    const auto kernel = make_kernel(
        Language::PYTHON,
        {file("kernel.py", "import side\ndef run(x, gain, y): y.copy_(side.F * gain * x)"),
         file("side.py", fmt::format("F = {}", factor))});
    const auto found = try_setting(scale_task(), "", [&](EvaluateJob::Builder job) {
      job.getContenders()[0].setKernel(*kernel);
    });
    return Record<Measurement>{found->getMeasurements()[0]};
  };
  EXPECT_TRUE(has_verdict(with_factor("1"), Verdict::PASS));
  EXPECT_TRUE(has_verdict(with_factor("2"), Verdict::WRONG));
}

TEST_P(GpuTrials, EachPythonSettingLoadsItsOwnExtension) {
  const auto with_factor = [&](int factor) {
    return screen_setting(scale_task(), fmt::format(R"py(import torch
from torch.utils.cpp_extension import load_inline
SOURCE = """#include <pybind11/pybind11.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, made) {{ made.attr("factor") = {}; }}"""
extension = load_inline("extension", SOURCE, no_implicit_headers=True)
def run(x, gain, y): y.copy_(extension.factor * gain * x)
)py",
                                                    factor));
  };
  EXPECT_TRUE(has_verdict(with_factor(1), Verdict::PASS));
  EXPECT_TRUE(has_verdict(with_factor(2), Verdict::WRONG));
}

TEST_P(GpuTrials, EachSettingOfAPairRunsItsOwnCode) {
  // They outnumber the cores, so most wait for one.
  std::vector<std::future<Record<Measurement>>> found;
  const Record<Task> task = scale_task();
  screen(task, scale_kernel());
  for (unsigned i = 0; i < usable_cores() + 7; ++i) {
    const std::string source = unheard_of(i % 2 == 1 ? "usleep(5000);" : "");
    found.push_back(
        std::async(std::launch::async, [=, this] { return screen_setting(task, source); }));
  }
  for (unsigned i = 0; i < found.size(); ++i) {
    const Record<Measurement> each = found[i].get();
    EXPECT_TRUE(has_verdict(each, Verdict::PASS));
    EXPECT_EQ(each->getLatencyUs() > 2000, i % 2 == 1) << each->getLatencyUs();
  }
}

using enum JudgeQueue::Kind;

TEST(JudgeQueue, FirstVerdictsAndTitlesGoBeforeTrials) {
  const JudgeQueue::Job last{trial, "a", 1};
  EXPECT_EQ(
      JudgeQueue::choose({last, {contest, "a"}, {timing, "b"}, {first_verdict, "c"}}, last, 0), 3);
  EXPECT_EQ(JudgeQueue::choose({last, {contest, "a"}, {timing, "b"}}, last, 0), 2);
  EXPECT_EQ(JudgeQueue::choose({last, {contest, "b"}}, last, 1000), 1);
}

TEST(JudgeQueue, JudgeStaysWithItsFamilyAndThenItsTask) {
  const JudgeQueue::Job last{trial, "a", 1};
  EXPECT_EQ(JudgeQueue::choose({{trial, "b", 3}, {trial, "a", 2}, last, last}, last, 0), 2);
  EXPECT_EQ(JudgeQueue::choose({{trial, "b", 3}, {trial, "a", 2}}, last, 0), 1);
}

TEST(JudgeQueue, OldestJobIsNotPassedOverForEver) {
  const JudgeQueue::Job last{trial, "a", 1};
  EXPECT_EQ(JudgeQueue::choose({{trial, "b", 3}, last}, last, 16), 0);
}

}  // namespace
}  // namespace cultivar
