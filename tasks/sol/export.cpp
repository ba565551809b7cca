#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/kernel/callable.h"
#include "tasks/kernel/signature.h"
#include "tasks/shapes/sizes.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/sol.h"
#include "tasks/sol/solution.h"

namespace cultivar {
namespace {

using Json = nlohmann::ordered_json;

/// It has pybind11 alone, which builds in a tenth of the time that PyTorch's headers take.
std::string binding_source(Task::Reader task, Target target) {
  const std::vector<Parameter> parameters = parameters_of(task, target);
  const unsigned inputs = task.getInputs().size();
  std::vector<std::string> types;
  std::vector<std::string> values;
  for (unsigned i = 0; i < inputs + task.getOutputs().size(); ++i) {
    types.push_back(parameters[i].by_value ? parameters[i].type : "void*");
    values.push_back(parameters[i].by_value
                         ? fmt::format("arguments[{}].cast<{}>()", i, parameters[i].type)
                         : fmt::format("address_of(arguments[{}])", i));
  }
  std::string steps;
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    const std::optional<unsigned> input = overwritten_by(task, task.getOutputs()[i]);
    if (!input) continue;
    steps += fmt::format("  arguments[{}].attr(\"copy_\")(arguments[{}]);\n", inputs + i, *input);
    values[*input] = values[inputs + i];
  }
  for (std::string& axis : Sizes{task, Sizes::Dialect::pybind}.variable_axes()) {
    types.emplace_back("int64_t");
    values.push_back(std::move(axis));
  }
  if (takes_stream(task, target)) {
    types.emplace_back("cudaStream_t");
    values.emplace_back("c10::cuda::getCurrentCUDAStream().stream()");
  }
  return fmt::format(
      R"({cuda}#include <pybind11/pybind11.h>

#include <cstdint>
#include <map>
#include <vector>

using Function = void({types});
extern "C" Function run;
extern "C" __attribute__((weak)) Function prepare;

namespace {{

using Table = std::map<std::vector<int64_t>, int64_t>;

void* address_of(pybind11::handle tensor) {{
  return reinterpret_cast<void*>(tensor.attr("data_ptr")().cast<uintptr_t>());
}}

int64_t size_of(pybind11::handle tensor, int dim) {{ return tensor.attr("size")(dim).cast<int64_t>(); }}

void call(const pybind11::args& arguments) {{
{steps}  // The harness moves every input between calls, so nothing can stay prepared.
  for (Function* function : {{&prepare, &run}}) {{
    if (function != nullptr) function({values});
  }}
}}

}}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {{ module.def("call", call); }}
)",
      fmt::arg("cuda", target == Target::CUDA ? "#include <c10/cuda/CUDAStream.h>\n" : ""),
      fmt::arg("types", join(types, ", ")), fmt::arg("steps", steps),
      fmt::arg("values", join(values, ", ")));
}

/// The site may add a solution's flags to its own, which have --use_fast_math. These outrank that
/// flag wherever it stands, and are nvcc's defaults without it.
void keep_exact_arithmetic(std::vector<std::string>& flags) {
  const auto names = [&](std::string_view option) {
    return std::ranges::any_of(flags, [&](const std::string& flag) {
      return flag.starts_with('-') && flag.find(option) != std::string::npos;
    });
  };
  if (names("use_fast_math")) return;
  for (const auto& [option, value] :
       {std::pair{"-ftz", "false"}, {"-prec-div", "true"}, {"-prec-sqrt", "true"}}) {
    if (!names(option)) flags.push_back(fmt::format("-{}={}", option, value));
  }
}

SolSolution native_solution(const Winner& winner) {
  const Target target = winner.device->getTarget();
  const NativeBuild build = native_build(winner);
  SolSolution solution{.languages = {"cuda_cpp"},
                       .sources = files_of(winner),
                       .entry_file = "cultivar_binding.cpp",
                       .function = "call",
                       .ld_flags = build.link_flags};
  solution.sources[solution.entry_file] = binding_source(*winner.task, target);
  // The harness compiles only the files at the top.
  for (const fs::path path : build.sources) {
    if (!path.has_parent_path()) continue;
    solution.sources[safe_file_name("cultivar_" + path.string())] =
        fmt::format("#include \"{}\"\n", path.string());
  }
  (target == Target::CUDA ? solution.cuda_cflags : solution.cflags) = build.flags;
  if (target != Target::CUDA) return solution;
  keep_exact_arithmetic(solution.cuda_cflags);

  // Left to itself, the harness builds for sm_90 where wgmma needs sm_90a.
  std::set<std::string> codes{replace_all(view(winner.device->getArchitecture()), "sm_", "")};
  if (gpu_of(winner) == "B200") codes.insert("100a");
  for (const std::string& code : codes)
    solution.cuda_cflags.push_back(fmt::format("-gencode=arch=compute_{0},code=sm_{0}", code));
  return solution;
}

SolSolution python_solution(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const std::string arguments = join(python_names_of(task).inputs, ", ");
  const std::string source =
      fmt::format("{}\n\ndef cultivar_call({}):\n    return {}_call([{}]){}\n",
                  callable_source(winner, "cultivar_call"), arguments,
                  task.getOutputs().size() > 1 ? "tuple(" : "", arguments,
                  task.getOutputs().size() > 1 ? ")" : "[0]");
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (has(source, "load_inline") || has(source, "cpp_extension.load")) {
    throw InputError{
        "{}: SOL-ExecBench lets no Python solution build C++; export a kernel in CUDA or Triton",
        task.getName()};
  }
  return {.languages = {has(source, "import cutlass")  ? "cute_dsl"
                        : has(source, "import triton") ? "triton"
                                                       : "pytorch"},
          .sources = {{"kernel.py", source}},
          .entry_file = "kernel.py",
          .function = "cultivar_call",
          .passes_destinations = false};
}

SolSolution solution_for(const Winner& winner) {
  if (winner.kernel->getLanguage() != Language::PYTHON) return native_solution(winner);
  auto own = native_solution_in(*winner.kernel, *winner.task);
  return own ? *own : python_solution(winner);
}

}  // namespace

Artefact write_sol_solution(const Winner& winner) {
  const SolSolution solution = solution_for(winner);
  Json spec{{"languages", solution.languages},
            {"target_hardware", gpu_of(winner) == "B200" ? Json{"B200", "LOCAL"} : Json{"LOCAL"}},
            {"entry_point", solution.entry_file + "::" + solution.function},
            {"destination_passing_style", solution.passes_destinations}};
  if (!solution.is_python()) {
    spec["binding"] = "torch";
    spec["compile_options"] = {{"cflags", solution.cflags},
                               {"cuda_cflags", solution.cuda_cflags},
                               {"ld_flags", solution.ld_flags}};
  }
  Json sources = Json::array();
  for (const auto& [path, content] : solution.sources)
    sources.push_back({{"path", path}, {"content", content}});
  const Json document{{"name", "cultivar_" + content_hash(winner.kernel.bytes()).substr(0, 12)},
                      {"definition", str(winner.task->getName())},
                      {"author", "Cultivar"},
                      {"spec", spec},
                      {"sources", sources}};
  return {"solution.json",
          {{"solution.json", document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"}}};
}

}  // namespace cultivar
