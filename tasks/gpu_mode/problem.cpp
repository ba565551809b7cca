#include <fmt/ranges.h>

#include <algorithm>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/gpu_mode/gpu_mode.h"
#include "tasks/gpu_mode/task_file.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/shapes/sizes.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr const char* kChecker = "cultivar_check";

struct WeightedCase {
  GpuModeCase spec;
  double weight;
};

/// Of those that differ only in their seeds, the last stands for all.
std::vector<WeightedCase> distinct_cases(const TaskFile& given) {
  std::vector<WeightedCase> cases;
  for (const auto* list : {&given.tests, &given.benchmarks}) {
    for (const GpuModeCase& spec : *list) {
      double weight = list == &given.tests ? 0 : 1;
      std::erase_if(cases, [&](const WeightedCase& earlier) {
        if (earlier.spec.unseeded == spec.unseeded) weight += earlier.weight;
        return earlier.spec.unseeded == spec.unseeded;
      });
      cases.push_back({spec, weight});
    }
  }
  return cases;
}

std::string reference_source(Task::Reader task, std::string_view own,
                             const std::vector<WeightedCase>& cases) {
  std::string table;
  for (unsigned i = 0; i < cases.size(); ++i) {
    table += fmt::format("    \"{}\": {},\n",
                         fmt::join(to_vector(task.getWorkloads()[i].getAxes()), " "),
                         cases[i].spec.json);
  }
  const std::vector<std::string> names = names_of(task.getInputs());
  return fmt::format(R"({own}
{mark}import os
import random

import torch

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
_CASES = {{
{table}}}


{glue}

{outputs_for}

def run({inputs}):
    _inputs = [{inputs}]
    return _outputs(ref_kernel(_data(_inputs, _outputs_for(_inputs))))


def {generator}(axes, device):
    case = dict(_CASES[" ".join(map(str, axes.values()))])
    if "seed" in case:
        case["seed"] += random.randrange(1 << 20)
    return dict(zip({names}, _inputs_and_buffers(generate_input(**case))[0]))


def {checker}(*arguments):
    inputs, outputs = arguments[:{count}], arguments[{count}:]
    said = check_implementation(_data(inputs, _outputs_for(inputs)), _answer(outputs))
    good, message = said if isinstance(said, tuple) else (said in (True, "", None), said)
    return "" if good else str(message or "it is wrong")
)",
                     fmt::arg("own", trim(own)), fmt::arg("mark", kWrappingMark),
                     fmt::arg("table", table), fmt::arg("glue", view(task.getGlue())),
                     fmt::arg("outputs_for", python_outputs_for(task, Target::CUDA)),
                     fmt::arg("inputs", join(python_names_of(task).inputs, ", ")),
                     fmt::arg("generator", kInputGenerator),
                     fmt::arg("names", python_strings(names)), fmt::arg("checker", kChecker),
                     fmt::arg("count", names.size()));
}

Record<Originals> originals_of(const TaskFile& given, const fs::path& file) {
  std::vector<Record<File>> files{make_file("main.txt", given.evaluator)};
  for (const auto& [name, content] : given.files) files.push_back(make_file(name, content));
  for (const auto* list : {&given.tests, &given.benchmarks}) {
    std::string lines;
    for (const GpuModeCase& spec : *list) lines += spec.line + "\n";
    files.push_back(make_file(list == &given.tests ? "tests.txt" : "benchmarks.txt", lines));
  }
  return Record<Originals>::build([&](Originals::Builder originals) {
    fill(originals.initProblem(files.size()), files);
    originals.setLeaderboard(leaderboard_of(file));
  });
}

}  // namespace

TextFiles gpu_mode_files(const fs::path& file) {
  const TaskFile given{file};
  std::vector<std::string> cases;
  for (const WeightedCase& each : distinct_cases(given)) cases.push_back(each.spec.json);
  TextFiles files = given.files;
  files["cases.json"] = "[" + join(cases, ", ") + "]";
  return files;
}

LoadedTask read_gpu_mode_problem(const FoundProblem& problem) {
  const fs::path& file = problem.file;
  const TaskFile given{file};
  const std::vector<WeightedCase> cases = distinct_cases(given);
  const std::string origin = (file.parent_path() / "reference.py").string();
  LoadedTask loaded{.originals = originals_of(given, file)};
  loaded.task = read_description(problem.description, origin).with([&](Task::Builder task) {
    task.setName(one_line(fs::canonical(file).parent_path().filename().string(), 256));
    task.setDescription(given.description);
    task.setBenchmark(Benchmark::GPU_MODE);
    task.setObjective(given.objective);
    task.setCustomInputs(kInputGenerator);
    task.setChecker(kChecker);
    // Its checker says how exact is exact enough.
    task.getPolicy().setLowerPrecision(true);
    for (unsigned i = 0; i < cases.size(); ++i) {
      task.getWorkloads()[i].setId(cases[i].spec.id);
      task.getWorkloads()[i].setWeight(cases[i].weight);
    }
    std::vector files{
        make_file("kernel.py", reference_source(task, given.files.at("reference.py"), cases))};
    for (const auto& [name, content] : given.files) {
      if (name != given.evaluator) files.push_back(make_file(name, content));
    }
    task.setReference(*make_kernel(Language::PYTHON, files));
  });
  return loaded;
}

bool needs_a_gpu(Task::Reader task) {
  const std::string_view source = source_of(task.getReference());
  const std::string_view own = source.substr(0, source.rfind(kWrappingMark));
  return task.getBenchmark() == Benchmark::GPU_MODE && own.find("cuda") != std::string_view::npos &&
         own.find("is_available") == std::string_view::npos;
}

}  // namespace cultivar
