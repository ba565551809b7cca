#include "tests/fitness/rig.h"

#include <map>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/installation.h"
#include "tasks/signature.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {

void Rig::use_target(Target target) {
  target_ = target;
  if (target == Target::CPU || environment_variable("CULTIVAR_REQUIRE_GPU")) return;
  if (best_target() != target) GTEST_SKIP() << "there is no GPU here";
}

Evaluator& Rig::evaluator() const {
  static const TempDir cache;
  static std::map<Target, Evaluator> evaluators;
  const auto settings = Record<WorkerSettings>::build([](WorkerSettings::Builder worker) {
    worker.setCache(cache.path().string());
    worker.setMemoryGib(12);
  });
  if (!evaluators.contains(target_))
    evaluators.try_emplace(target_, target_, Sandbox::open(), settings);
  return evaluators.at(target_);
}

Record<Task> Rig::scale_task() const {
  return sample_task().with([&](Task::Builder task) {
    task.setReference(*make_kernel(native_language(target_), scale_kernel()));
  });
}

std::string Rig::scale_kernel(const std::string& element, const std::string& before) const {
  const std::string head =
      includes_of(*sample_task(), target_) +
      "\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n";
  const std::string signature = signature_of(*sample_task(), target_);
  if (target_ == Target::CPU) {
    return fmt::format("{}{} {{\n{}\nfor (int64_t i = 0; i < n; ++i) {{ {} }}\n}}\n", head,
                       signature, before, element);
  }
  return fmt::format(R"({}
__global__ void each(const float* x, float gain, float* y, int64_t n) {{
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {{ {} }}
}}
{} {{
  {}
  each<<<(n + 255) / 256, 256, 0, stream>>>(x, gain, y, n);
}}
)",
                     head, element, signature, before);
}

Record<Evaluation> Rig::evaluate(const Record<Task>& task, Purpose purpose,
                                 const std::vector<std::string>& sources) {
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder order) {
    order.setPurpose(purpose);
    order.getSettings().setCallTimeoutSeconds(call_timeout_seconds_);
    auto contenders = order.initContenders(sources.size());
    for (unsigned i = 0; i < sources.size(); ++i) {
      if (sources[i].empty()) continue;
      contenders[i].setVariant(i + 1);
      contenders[i].setKernel(*make_kernel(native_language(target_), sources[i]));
    }
  });
  return evaluator().evaluate(*task, *job);
}

Record<Measurement> Rig::screen(const Record<Task>& task, const std::string& source) {
  return Record<Measurement>{evaluate(task, Purpose::SCREEN, {source})->getMeasurements()[0]};
}

std::string target_suffix(const testing::TestParamInfo<Target>& info) {
  return name_of(info.param);
}

testing::AssertionResult has_verdict(const Record<Measurement>& found, Verdict verdict,
                                     std::string_view words) {
  const bool fits = found->getVerdict() == verdict &&
                    view(found->getReason()).find(words) != std::string_view::npos;
  return testing::AssertionResult{fits} << name_of(found->getVerdict()) << ": "
                                        << view(found->getReason());
}

}  // namespace cultivar
