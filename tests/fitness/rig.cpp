#include "tests/fitness/rig.h"

#include <map>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/kernel/signature.h"
#include "tasks/load.h"
#include "tests/support/has_torch.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {

Record<Task> read_problem(const fs::path& path) {
  static const TempDir cache;
  const auto settings = Record<WorkerSettings>::build(
      [](WorkerSettings::Builder worker) { worker.setCache(cache.path().string()); });
  return load_task(path, {settings}).task;
}

std::string tensor(std::string_view name, std::string_view shape, std::string_view dtype) {
  return fmt::format(R"("{}": {{"shape": {}, "dtype": "{}"}})", name, shape, dtype);
}

void Rig::use_target(Target target) {
  target_ = target;
  if (target == Target::CPU || environment_variable("CULTIVAR_REQUIRE_GPU")) return;
  if (best_target() != target) GTEST_SKIP() << "there is no GPU here";
}

void Rig::require_python() {
  if (!environment_variable("CULTIVAR_REQUIRE_GPU") && !has_torch()) {
    GTEST_SKIP() << "python3 has no PyTorch";
  }
}

Record<Task> Rig::scale_task(const std::vector<std::int64_t>& sizes) const {
  return sample_task(sizes).with([&](Task::Builder task) {
    task.setReference(*make_kernel(traits_of(target_).language, scale_kernel()));
  });
}

Record<Task> Rig::task_of(const Sketch& sketch) {
  std::string workloads;
  for (const int n : sketch.sizes) {
    workloads += fmt::format(R"({{"uuid": "w{0}", "axes": {{"n": {0}}}, "inputs": {{{1}}}}})"
                             "\n",
                             n, sketch.sources);
  }
  write_file(folder_.path() / "workload.jsonl", workloads);
  write_file(folder_.path() / "cultivar.yaml", sketch.options);
  const std::string reference =
      fmt::format(R"("reference": "import torch\n{}",)", replace_all(sketch.python, "\n", "\\n"));
  write_file(folder_.path() / "definition.json",
             fmt::format(R"({{"name": "sample", {} {}
                 "axes": {{"n": {{"type": "var"}}, "twice": {{"type": "expr", "expression": "2 * n"}}}},
                 "inputs": {{{}}}, "outputs": {{{}}}}})",
                         sketch.definition, sketch.python.empty() ? "" : reference,
                         join(sketch.inputs, ","), join(sketch.outputs, ",")));
  if (!sketch.python.empty()) return load_task(folder_.path()).task;

  // The reference needs the signature, which needs a task.
  const fs::path file =
      folder_.path() / fmt::format("reference{}", facts_of(traits_of(target_).language).suffix);
  write_file(file, "run");
  write_file(file, kernel_for(load_task(folder_.path()).task, sketch.element));
  const Record<Task> task = load_task(folder_.path()).task;
  fs::remove(file);
  return task;
}

std::string Rig::kernel_for(const Record<Task>& task, const std::string& element,
                            const std::string& before) const {
  const std::string head =
      includes_of(*task, target_) +
      "\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n";
  const std::string signature = signature_of(*task, target_);
  if (target_ == Target::CPU) {
    return fmt::format("{}{} {{\n{}\nfor (int64_t i = 0; i < n; ++i) {{ {} }}\n}}\n", head,
                       signature, before, element);
  }
  std::vector<std::string> declarations;
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters_of(*task, target_)) {
    declarations.push_back(parameter.type + " " + parameter.name);
    names.push_back(parameter.name);
  }
  return fmt::format(R"({}
__global__ void each({}) {{
  const int64_t i = blockIdx.x * int64_t{{256}} + threadIdx.x;
  if (i < n) {{ {} }}
}}
{} {{
  {}
  each<<<(n + 255) / 256, 256, 0, stream>>>({});
}}
)",
                     head, join(declarations, ", "), element, signature, before, join(names, ", "));
}

std::string Rig::scale_kernel(const std::string& element, const std::string& before) const {
  return kernel_for(sample_task(), element, before);
}

std::string Rig::kept(const std::string& declaration) const {
  return fmt::format("{} {};\n", target_ == Target::CPU ? "static" : "__device__", declaration);
}

const fs::path& Rig::shown_folder() {
  static const TempDir folder;
  return folder.path();
}

Evaluator& Rig::evaluator() const {
  static const TempDir cache;
  static std::map<std::tuple<Target, double, std::string>, Evaluator> evaluators;
  const auto settings = Record<WorkerSettings>::build([&](WorkerSettings::Builder worker) {
    worker.setCache(cache.path().string());
    worker.setSandbox(sandbox_);
    worker.setMemoryGib(12);
    worker.setDeviceMemoryGib(device_memory_gib_);
    worker.setReadable(shown_folder().string());
  });
  const std::tuple key{target_, device_memory_gib_, sandbox_};
  if (!evaluators.contains(key))
    evaluators.try_emplace(key, Seat{target_}, Sandbox::named(sandbox_), settings);
  return evaluators.at(key);
}

Record<Evaluation> Rig::evaluate(const Record<Task>& task, Purpose purpose,
                                 const std::vector<std::string>& sources,
                                 const std::function<void(EvaluateJob::Builder)>& more) {
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder order) {
    order.setPurpose(purpose);
    order.getSettings().setCallTimeoutSeconds(call_timeout_seconds_);
    order.getSettings().setRules(rules_);
    order.getSettings().setQueueLaunches(queue_launches_.value_or(rules_ == "strict"));
    auto contenders = order.initContenders(sources.size());
    for (unsigned i = 0; i < sources.size(); ++i) {
      if (sources[i].empty()) continue;
      contenders[i].setVariant(i + 1);
      contenders[i].setKernel(*make_kernel(
          sources[i].starts_with("import") ? Language::PYTHON : traits_of(target_).language,
          sources[i]));
    }
    if (more) more(order);
  });
  return evaluator().evaluate(*task, *job, {}, [&](const std::string& hash) {
    return load_task(folder_.path()).pieces.read(hash);
  });
}

Record<Measurement> Rig::screen(const Record<Task>& task, const std::string& source,
                                Scrutiny scrutiny) {
  const auto evaluation = evaluate(task, Purpose::SCREEN, {source},
                                   [&](EvaluateJob::Builder job) { job.setScrutiny(scrutiny); });
  return Record<Measurement>{evaluation->getMeasurements()[0]};
}

Record<Measurement> Rig::audit(const Record<Task>& task, const Record<Kernel>& kernel) {
  const auto evaluation = evaluate(task, Purpose::SCREEN, {""}, [&](EvaluateJob::Builder job) {
    job.setScrutiny(Scrutiny::AUDIT);
    job.getContenders()[0].setKernel(*kernel);
  });
  return Record<Measurement>{evaluation->getMeasurements()[0]};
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

std::string notes_of(const Record<Measurement>& found) {
  return join(to_strings(found->getNotes()), "\n");
}

}  // namespace cultivar
