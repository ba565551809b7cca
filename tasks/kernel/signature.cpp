#include "tasks/kernel/signature.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/fields.h"
#include "tasks/kernel/identifiers.h"
#include "tasks/repository/call.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::size_t kColumns = 100;

/// The header that declares every type whose name holds `fragment`.
struct Header {
  std::string_view fragment;
  std::string_view name;
};

constexpr std::array kHeaders{
    Header{"__nv_bfloat16", "cuda_bf16.h"},
    Header{"__half", "cuda_fp16.h"},
    Header{"__nv_fp8", "cuda_fp8.h"},
    Header{"Complex", "cuComplex.h"},
    Header{"std::complex", "complex"},
    Header{"cudaStream_t", "cuda_runtime.h"},
    Header{"int", "cstdint"},
};

std::string pointer_to(Argument::Reader tensor, Target target) {
  const DtypeFacts& facts = facts_of(tensor.getDtype());
  return fmt::format("{}*", target == Target::CUDA ? facts.cuda : facts.cpu);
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
      add(input.getName(), std::string{facts_of(input.getDtype()).by_value}, true);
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
  return target == Target::CUDA && task.getBenchmark() != Benchmark::GPU_MODE &&
         (!task.hasRepository() || passes_stream(task.getRepository()));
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
