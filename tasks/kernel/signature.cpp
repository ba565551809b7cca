#include "tasks/kernel/signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/fields.h"
#include "tasks/kernel/identifiers.h"

namespace cultivar {
namespace {

constexpr std::size_t kColumns = 100;

/// How a dtype is written: as a tensor's element on each target, and as a scalar.
struct Spelling {
  Dtype dtype;
  std::string_view cpu;
  std::string_view cuda;
  std::string_view by_value;
};

constexpr std::array kSpellings{
    Spelling{Dtype::FLOAT64, "double", "double", "double"},
    Spelling{Dtype::FLOAT32, "float", "float", "float"},
    Spelling{Dtype::FLOAT16, "_Float16", "__half", "float"},
    Spelling{Dtype::BFLOAT16, "uint16_t", "__nv_bfloat16", "float"},
    Spelling{Dtype::FLOAT8_E4M3FN, "uint8_t", "__nv_fp8_e4m3", "float"},
    Spelling{Dtype::FLOAT8_E5M2, "uint8_t", "__nv_fp8_e5m2", "float"},
    Spelling{Dtype::FLOAT4_E2M1, "uint8_t", "uint8_t", "float"},
    Spelling{Dtype::INT64, "int64_t", "int64_t", "int64_t"},
    Spelling{Dtype::INT32, "int32_t", "int32_t", "int32_t"},
    Spelling{Dtype::INT16, "int16_t", "int16_t", "int16_t"},
    Spelling{Dtype::INT8, "int8_t", "int8_t", "int8_t"},
    Spelling{Dtype::UINT8, "uint8_t", "uint8_t", "uint8_t"},
    Spelling{Dtype::BOOL, "bool", "bool", "bool"},
};

/// The header that declares every type whose name holds `fragment`.
struct Header {
  std::string_view fragment;
  std::string_view name;
};

constexpr std::array kHeaders{
    Header{"__nv_bfloat16", "cuda_bf16.h"},
    Header{"__half", "cuda_fp16.h"},
    Header{"__nv_fp8", "cuda_fp8.h"},
    Header{"cudaStream_t", "cuda_runtime.h"},
    Header{"int", "cstdint"},
};

const Spelling& spelling_of(Argument::Reader argument) {
  return kSpellings.at(std::ranges::find(kSpellings, argument.getDtype(), &Spelling::dtype) -
                       kSpellings.begin());
}

std::string pointer_to(Argument::Reader tensor, Target target) {
  const Spelling& spelling = spelling_of(tensor);
  return fmt::format("{}*", target == Target::CUDA ? spelling.cuda : spelling.cpu);
}

}  // namespace

std::vector<Parameter> parameters_of(Task::Reader task, Target target) {
  std::vector<Parameter> parameters;
  std::vector<std::string> names;
  const auto add = [&](capnp::Text::Reader name, std::string type, bool by_value) {
    names.push_back(str(name));
    parameters.push_back({.type = std::move(type), .by_value = by_value});
  };
  for (const Argument::Reader input : task.getInputs()) {
    if (input.getByValue()) {
      add(input.getName(), std::string{spelling_of(input).by_value}, true);
    } else {
      add(input.getName(), "const " + pointer_to(input, target), false);
    }
  }
  for (const Argument::Reader output : task.getOutputs()) {
    add(output.getName(), pointer_to(output, target), false);
  }
  for (const Axis::Reader axis : task.getAxes()) {
    if (axis.isVariable()) add(axis.getName(), "int64_t", true);
  }

  const std::vector<std::string> identifiers = identifiers_for(names);
  for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i].name = identifiers[i];
  return parameters;
}

std::vector<Parameter> parameters_and_stream(Task::Reader task, Target target) {
  std::vector<Parameter> parameters = parameters_of(task, target);
  if (takes_stream(task, target)) parameters.push_back({"stream", "cudaStream_t", true});
  return parameters;
}

bool takes_stream(Task::Reader task, Target target) {
  return target == Target::CUDA && task.getBenchmark() != Benchmark::GPU_MODE;
}

bool follows_stream(Task::Reader task, Language language, Target target) {
  if (language == Language::PYTHON) return task.getBenchmark() == Benchmark::SOL_EXEC_BENCH;
  return takes_stream(task, target);
}

std::string signature_of(Task::Reader task, Target target) {
  if (target == Target::NEURON)
    return fmt::format("@nki.jit\ndef run({}):", fmt::join(python_names_of(task).inputs, ", "));
  constexpr std::string_view kOpening = "extern \"C\" void run(";
  constexpr std::size_t kClosing = std::string_view{") {"}.size();

  std::string finished;
  std::string line{kOpening};
  for (const Parameter& parameter : parameters_and_stream(task, target)) {
    const std::string declaration = parameter.type + ' ' + parameter.name;
    if (line != kOpening) line += ", ";
    if (line != kOpening && line.size() + declaration.size() + kClosing > kColumns) {
      line.back() = '\n';
      finished += line;
      line.assign(kOpening.size(), ' ');
    }
    line += declaration;
  }
  return finished + line + ')';
}

PythonNames python_names_of(Task::Reader task) {
  const std::vector<Parameter> parameters = parameters_of(task, Target::CPU);
  const unsigned inputs = task.getInputs().size();
  PythonNames names;
  for (unsigned i = 0; i < inputs + task.getOutputs().size(); ++i)
    (i < inputs ? names.inputs : names.outputs).push_back(parameters[i].name);
  return names;
}

std::string python_signature_of(Task::Reader task) {
  auto [names, outputs] = python_names_of(task);
  names.insert(names.end(), outputs.begin(), outputs.end());
  return fmt::format("def run({}):", fmt::join(names, ", "));
}

std::string includes_of(Task::Reader task, Target target) {
  const std::vector<Parameter> parameters = parameters_and_stream(task, target);
  std::string lines;
  for (const Header& header : kHeaders) {
    const auto needs_it = [&](const Parameter& parameter) {
      return parameter.type.find(header.fragment) != std::string::npos;
    };
    if (std::ranges::any_of(parameters, needs_it)) {
      lines += fmt::format("#include <{}>\n", header.name);
    }
  }
  return lines;
}

}  // namespace cultivar
