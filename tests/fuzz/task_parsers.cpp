// What reads tasks and solutions, in each format.

#include <cstdlib>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/describer.h"
#include "tasks/gpu_mode/task_file.h"
#include "tasks/kernel/python_source.h"
#include "tasks/kernel/signature.h"
#include "tasks/options/options.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/baselines.h"
#include "tasks/sol/expression.h"
#include "tasks/sol/safetensors.h"
#include "tasks/sol/sol.h"
#include "tasks/sol/solution.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/target.h"
#include "tests/tasks/sample_task.h"

namespace cultivar::fuzz {
namespace {

const std::string kDefinition = R"j({"name": "scale", "op_type": "sampling",
"axes": {"n": {"type": "var"}, "k": {"value": 4}, "m": {"type": "expr", "expression": "n * k"}},
"inputs": {"x": {"shape": ["n", 2], "dtype": "float32", "description": "causal mask"},
           "weight": {"shape": ["m"], "dtype": "float4_e2m1fn_x2"},
           "gain": {"shape": null, "dtype": "int8"}},
"outputs": {"y": {"shape": ["m"], "dtype": "bfloat16"}}, "custom_inputs_entrypoint": "make",
"reference": "def make(axes, device): pass\ndef run(x, weight, gain): pass"}
%%
)j";

const std::string kDescription = R"({"description": "d", "glue": "g",
"axes": [{"name": "n", "kind": "variable", "values": [8]},
         {"name": "k", "kind": "constant", "values": [2]}],
"inputs": [{"name": "x", "dtype": "float32", "shape": ["n"], "of_model": true},
           {"name": "s", "dtype": "int64"}],
"outputs": [{"name": "y", "dtype": "float16", "shape": ["n", "k"]}],
"workloads": [{"inputs": [{"dims": [8], "random": {"kind": "normal", "low": 0, "high": 1}},
                          {"dims": [], "scalar": 3}],
               "outputs": [[8, 2]], "tolerance": {"atol": 0.01, "rtol": 0}}]})";

/// With eight bytes of data.
std::string safetensors_file(std::string_view header) {
  const std::uint64_t length = header.size();
  return std::string{reinterpret_cast<const char*>(&length), sizeof length}.append(header) +
         "12345678";
}

const std::string kTensors =
    safetensors_file(R"({"x": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]}})");

/// What the rest of the program takes for granted of a task that was read.
void require_usable(const Record<Task>& task) {
  require_storable(task);
  for (const Workload::Reader workload : task->getWorkloads()) {
    require(workload.getAxes().size() == task->getAxes().size() &&
                workload.getInputs().size() == task->getInputs().size() &&
                workload.getOutputs().size() == task->getOutputs().size(),
            "a workload has each axis and argument");
    require(bytes_of(*task, workload) < std::uint64_t{1} << 60, "sizes do not overflow");
  }
  require(signature_of(*task, Target::CUDA).ends_with(')'), "a task has a signature");
}

bool json(std::string_view text) {
  const auto field = unless_refused([&] { return Field::parse(text, "origin"); });
  if (!field) return false;
  const auto whole = unless_refused([&] { return field->integer(); });
  const auto real = unless_refused([&] { return field->number(); });
  require(!whole || real == static_cast<double>(*whole), "a whole number is that number");
  require(Field::parse(field->json(), "again").json() == field->json(), "JSON reads back");
  return true;
}

bool axis(std::string_view text) {
  const AxisValues axes{{"n", 96}, {"zero", 0}, {"most", INT64_MAX}};
  const auto value = unless_refused([&] { return evaluate_axis(text, axes); });
  require(!value || *value < 0 || evaluate_axis(std::to_string(*value), {}) == value,
          "an axis's value reads back");
  return value.has_value();
}

bool sol_problem(std::string_view input) {
  const auto [definition, workloads] = halves(input);
  if (may_name_other_files(workloads)) return false;
  unsetenv("FLASHINFER_TRACE_DIR");
  static const fs::path tensors = scratch_file("x.safetensors", kTensors);
  scratch_file("workload.jsonl", workloads);
  const auto loaded = unless_refused(
      [&] { return read_sol_problem({scratch_file("definition.json", definition)}); });
  if (loaded) require_usable(loaded->task);
  return loaded.has_value();
}

bool safetensors(std::string_view bytes) {
  const fs::path file = scratch_file("any.safetensors", bytes);
  const Field input = Field::parse(R"({"path": "any.safetensors", "tensor_key": "x"})", "input");
  InputChunks pieces;
  const auto hashes = unless_refused(
      [&] { return store_tensor(input, file.parent_path(), Dtype::FLOAT32, {1, 2}, pieces); });
  require(!hashes || pieces.read(hashes->at(0)).size() == 8, "a stored tensor is whole");
  return hashes.has_value();
}

bool sol_solution(std::string_view text) {
  static const Record<Task> task = sample_task().with(
      [](Task::Builder changed) { changed.setBenchmark(Benchmark::SOL_EXEC_BENCH); });
  const auto kernel =
      unless_refused([&] { return read_sol_solution(scratch_file("solution.json", text), *task); });
  if (!kernel) return false;
  const std::string point = Field::parse(text, "").at("spec", "").at("entry_point", "").name();
  const fs::path entry = point.substr(0, point.find("::"));
  require(entry.string().ends_with(".py") || native_solution_in(**kernel, *task),
          "a native solution comes back out of its kernel");
  return true;
}

bool sol_baselines(std::string_view text) {
  static const Record<Task> task = sample_task();
  const auto score =
      unless_refused([&] {
        return SolBaselines{scratch_file("baselines.json", text)}.score(*task, {5, 9});
      }).value_or(std::nullopt);
  require(!score || (*score >= 0 && *score <= 1), "a score is from zero to one");
  return score.has_value();
}

bool description(std::string_view text) {
  const auto task = unless_refused([&] { return read_description(std::string{text}, "model.py"); });
  if (task) require_usable(*task);
  return task.has_value();
}

bool python_source(std::string_view source) {
  const bool defined = python_defines(source, "run");
  const auto parameters = python_parameters(source, "run");
  require(!parameters || defined, "a function with parameters is defined");
  return defined;
}

bool python_dict(std::string_view input) {
  const TextFiles files{{"a.cu", std::string{input} + '\n'}, {"b.h", "\n"}};
  require(parse_python_files(python_files(files)) == files, "any text reads back from a dict");
  return parse_python_files(input).has_value();
}

bool task_yml(std::string_view text) {
  if (may_name_other_files(text)) return false;
  static const fs::path reference = scratch_file("reference.py", "pass\n");
  const auto file = unless_refused([&] { return TaskFile{scratch_file("task.yml", text)}; });
  if (!file) return false;
  for (const GpuModeCase& each : file->benchmarks)
    require(each.line.find('\n') == std::string::npos, "a case is one line");
  return true;
}

bool cultivar_yaml(std::string_view text) {
  if (may_name_other_files(text)) return false;
  static const fs::path header = scratch_file("tile.h", "#pragma once\n");
  scratch_file("cultivar.yaml", text);
  const auto task =
      unless_refused([&] { return with_options(sample_task(), header.parent_path()); });
  if (task) require_usable(*task);
  return task.has_value();
}

}  // namespace

std::vector<Parser> task_parsers() {
  return {
      {"json",
       json,
       {R"({"a": [1, -2.5e3, null, true], "b": {"c": "\u00e9\n"}})", R"("12")", "9007199254740993"},
       {R"({"a": 1, "a": 2})", std::string(100'000, '[')}},
      {"axis",
       axis,
       {"(n + 7) // 8 * 2 ** 3 % 5", "-n / 1.5e0 - -most // most"},
       {"n / zero", "most + 1", std::string(100'000, '(')}},
      {"sol-problem",
       sol_problem,
       {kDefinition + R"({"uuid": "a", "axes": {"n": 8}, "inputs": {"gain": {"value": -3}}})",
        kDefinition + R"({"uuid": "a", "axes": {"n": 2}, "inputs": {"x": {"type": "custom"}}}
{"uuid": "b", "axes": {"n": 1}, "inputs": {"x": {"path": "x.safetensors", "tensor_key": "x"}}}
{"uuid": "c", "axes": {"n": 3}, "tolerance": {"max_atol": 0.1, "required_matched_ratio": 1}})"},
       {kDefinition + R"({"uuid": "a", "axes": {}})"}},
      {"safetensors", safetensors, {kTensors}, {safetensors_file("{}")}},
      {"sol-solution",
       sol_solution,
       {R"({"spec": {"languages": ["cuda_cpp"], "entry_point": "main.cpp::run",
"compile_options": {"cuda_cflags": ["-arch", "sm_90"]}, "destination_passing_style": false},
"sources": [{"path": "main.cpp", "content": "// '''\n"}, {"path": "a/b.h", "content": "\\"}]})",
        R"({"spec": {"entry_point": "a/k.py::go"},
"sources": [{"path": "a/k.py", "content": "def go(): pass"}]})"},
       {R"({"spec": {"entry_point": "k.py::go"}, "sources": []})"}},
      {"sol-baselines",
       sol_baselines,
       {R"([{"data": {"name": "scale", "workloads": [
{"uuid": "w0", "baseline_latency_ms": 0.008, "sol_ms": 0.001},
{"axes": {"n": 4096}, "baseline_latency_ms": 0.02, "sol_ms": 0.004}]}}])",
        R"({"name": "scale", "workloads": [{"uuid": "w0", "baseline_latency_ms": 0.015, "sol_ms": 0.01},
{"uuid": "w1", "baseline_latency_ms": 1, "sol_ms": 0}]})"},
       {"[]"}},
      {"description",
       description,
       {kDescription},
       {R"({"refusal": "no"})", replace_all(kDescription, "[2]", "[]")}},
      {"python-source",
       python_source,
       {"'''def run(no):'''\n@jit\ndef run(x: T[1, 2], /, y=(1, ')'),  # z\n  *, k): pass\n",
        "def  run(x): pass", "from a import (b,\n  c as run)\n",
        "class A: pass\nrun: F = \\\n  A\n"},
       {"  def run(x): pass"}},
      {"python-dict", python_dict, {python_files({{"a\".cu", "'''\\"}, {"b.h", "x"}})}, {"{\n"}},
      {"task-yml",
       task_yml,
       {R"(files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "reference.py", "source": "reference.py"}
lang: "py"
multi_gpu: false
description: |
  Factors.
config: {main: "eval.py"}
ranking_by: geom
tests: [&small {n: -1, kind: odd}]
benchmarks:
  - {"n": 100, "seed": 1}
  - *small
)"},
       {"lang: cu"}},
      {"cultivar-yaml",
       cultivar_yaml,
       {R"(objective: mean
weights: {w0: 2}
notes: >
  Any order.
headers: [tile.h]
flags: [-O3]
libraries: [m]
languages: [cpp, python]
policy: {lower_precision: true, hard_inputs: no}
flops: 2 * n
in_place: {y: x}
)",
        "constants: [x]\nstrides: {x: [n % 7]}\n"},
       {"weights: {w9: 1}"}},
  };
}

}  // namespace cultivar::fuzz
