#include "tasks/sol/solution.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/kernel/libraries.h"
#include "tasks/kernel/python_source.h"
#include "tasks/kernel/signature.h"
#include "tasks/kernel/wrapping.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostSources = 250;
constexpr const char* kSpecFile = "cultivar_spec.json";
constexpr std::string_view kSourcesHead = "SOURCES = ";

std::vector<std::string> texts_at(const Field& object, const std::string& key,
                                  std::vector<std::string> otherwise = {}) {
  const std::optional<Field> list = object.find(key);
  if (!list) return otherwise;
  std::vector<std::string> texts;
  for (const Field& item : list->items()) texts.push_back(item.text());
  return texts;
}

bool is_identifier(std::string_view word) {
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
         std::ranges::all_of(
             word, [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; });
}

/// SOL-ExecBench's have `languages`.
bool is_flashinfers(const Field& spec) { return spec.find("language").has_value(); }

bool mentions(const TextFiles& sources, std::string_view words) {
  return std::ranges::any_of(
      sources, [&](const auto& file) { return file.second.find(words) != std::string::npos; });
}

SolSolution read_spec(const Field& spec) {
  if (const auto setup = spec.find("setup_entry_point")) {
    setup->refuse(
        "a setup is not called here; write a kernel with a `prepare`, and list the setup's inputs "
        "under `constants` in cultivar.yaml");
  }
  const Field entry = spec.at("entry_point", R"("kernel.py::run")");
  const std::string point = entry.name();
  const std::size_t colons = point.find("::");
  if (colons == std::string::npos || !is_identifier(point.substr(colons + 2)))
    entry.refuse("found '{}'; write FILE::FUNCTION", point);
  SolSolution solution{.languages = texts_at(spec, "languages", {"cuda_cpp"}),
                       .entry_file = fs::path{point.substr(0, colons)}.lexically_normal(),
                       .function = point.substr(colons + 2)};
  if (const auto style = spec.find("destination_passing_style"))
    solution.passes_destinations = style->boolean();
  if (is_flashinfers(spec)) {
    for (const std::string& dependency : texts_at(spec, "dependencies")) {
      if (dependency == "cublas") solution.ld_flags.emplace_back("-lcublasLt");
      if (dependency == "cublas" || dependency == "cudnn")
        solution.ld_flags.push_back("-l" + dependency);
    }
  }
  if (const auto options = spec.find("compile_options")) {
    solution.cflags = texts_at(*options, "cflags");
    solution.cuda_cflags = texts_at(*options, "cuda_cflags", {"-O3", "--use_fast_math"});
    solution.ld_flags = texts_at(*options, "ld_flags", {"-lcuda"});
  }
  return solution;
}

TextFiles read_sources(const Field& list, const fs::path& folder) {
  TextFiles sources;
  for (const Field& source : list.items()) {
    const Field given = source.at("path", R"("kernel.py")");
    const fs::path path = fs::path{given.name()}.lexically_normal();
    if (path.is_absolute() || *path.begin() == ".." || !path.has_filename())
      given.refuse("'{}' leads out of the solution; write a relative path", given.name());
    if (sources.size() == kMostSources) list.refuse("over the limit of {} files", kMostSources);
    std::optional<Field> content = source.find("content");
    if (content && content->text().empty() && is_file(folder / path)) content.reset();
    // A kernel's files are shown to models, so a link must not bring one in from elsewhere.
    if (!content &&
        (!is_file(folder / path) || *fs::relative(folder / path, folder).begin() == ".."))
      source.refuse("it has no \"content\", and no file '{}' is beside it; add one", path.string());
    const std::string text =
        content ? replace_all(content->text(), "\r\n", "\n") : read_task_file(folder / path);
    if (!sources.emplace(path, text).second)
      given.refuse("'{}' appears twice; remove one", path.string());
  }
  return sources;
}

/// Defines `run` over `_solution`.
std::string run_source(const SolSolution& solution, Task::Reader task) {
  auto [arguments, outputs] = python_names_of(task);
  if (solution.passes_destinations)
    arguments.insert(arguments.end(), outputs.begin(), outputs.end());
  return fmt::format("\n\n{}\n    {}_solution({})\n", python_signature_of(task),
                     solution.passes_destinations ? "" : "return ", join(arguments, ", "));
}

Record<Kernel> python_kernel(const SolSolution& solution, Task::Reader task) {
  Wrapping wrapping{solution.function,
                    "_solution = " + solution.function + "\n" + run_source(solution, task),
                    solution.sources};
  const std::string entry = wrapping.others.extract(solution.entry_file).mapped();
  const bool is_at_top = !fs::path{solution.entry_file}.has_parent_path();
  // FlashInfer-Bench imports a solution's folder as a package.
  const bool is_package = is_at_top && ("\n" + entry).find("\nfrom .") != std::string::npos;
  if (is_at_top && !is_package && !wrapping.others.contains("kernel.py"))
    return wrapping.wrap(entry);

  wrapping.others.clear();
  for (const auto& [path, content] : solution.sources)
    wrapping.others["solution/" + path] = content;
  const std::string module =
      replace_all(fs::path{solution.entry_file}.replace_extension().string(), "/", ".");
  if (is_package) {
    return wrapping.wrap(fmt::format("import importlib\n\n{0} = importlib.import_module({1}).{0}\n",
                                     solution.function, python_string("solution." + module)));
  }
  return wrapping.wrap(fmt::format(R"(import importlib
import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).with_name("solution")))
{0} = importlib.import_module({1}).{0}
)",
                                   solution.function, python_string(module)));
}

/// It is built for the device at hand, whichever the solution names.
std::vector<std::string> without_architectures(const std::vector<std::string>& flags) {
  std::vector<std::string> kept;
  for (const std::string& flag : flags) {
    const bool is_value = flag.starts_with("arch=") || flag.starts_with("sm_");
    if (!is_value && !flag.starts_with("-arch") && !flag.starts_with("-gencode"))
      kept.push_back(flag);
  }
  return kept;
}

Wrapping native_wrapping(const SolSolution& solution, Task::Reader task) {
  return {"SOURCES", fmt::format(R"({}

def _build():
    from torch.utils import cpp_extension

    folder = _write_files("benchmark_kernel", SOURCES)
    suffixes = (".cu", ".cpp", ".cc", ".cxx", ".c")
    return cpp_extension.load(
        "benchmark_kernel",
        [str(folder / each) for each in SOURCES if "/" not in each and each.endswith(suffixes)],
        extra_cflags={},
        extra_cuda_cflags={},
        extra_ldflags=[f"-L{{cpp_extension.CUDA_HOME}}/lib64/stubs", *{}],
        extra_include_paths=[str(folder)],
    )


_solution = _build().{}
{})",
                                 kPythonWriteFiles, python_strings(solution.cflags),
                                 python_strings(without_architectures(solution.cuda_cflags)),
                                 python_strings(solution.ld_flags), solution.function,
                                 run_source(solution, task))};
}

/// A solution that names no binding has the one that its sources show.
bool uses_tvm_ffi(const SolSolution& solution, const Field& spec) {
  if (const auto binding = spec.find("binding"))
    return binding->choice({"torch", "tvm-ffi"}) == "tvm-ffi";
  return is_flashinfers(spec) && !mentions(solution.sources, "PYBIND11_MODULE");
}

/// It has the flags of FlashInfer-Bench's build, but goes through PyTorch's, whose libraries the
/// judge compiles once and ahead of time.
Wrapping tvm_ffi_wrapping(const SolSolution& solution, Task::Reader task) {
  std::vector<std::string> links{"-Wl,--as-needed", "-ltvm_ffi"};
  if (mentions(solution.sources, "cuda.h")) links.emplace_back("-lcuda");
  for (const CudaLibrary& library : kCudaLibraries) {
    if (!library.link.empty() && mentions(solution.sources, library.header))
      links.push_back(fmt::format("-l{}", library.link));
  }
  return {"SOURCES",
          fmt::format(R"({}

def _build():
    import hashlib
    import importlib.util
    import os

    from torch.utils import cpp_extension

    if importlib.util.find_spec("tvm_ffi") is None:
        raise ImportError("this solution is bound by TVM FFI; run: pip install apache-tvm-ffi")
    import tvm_ffi

    name = "solution_" + hashlib.sha256(repr(SOURCES).encode()).hexdigest()[:16]
    folder = _write_files(name, SOURCES)
    suffixes = (".cu", ".cpp", ".cc", ".cxx", ".c")
    flags = ["-O2", "-std=c++20"]
    libraries = os.path.dirname(tvm_ffi.libinfo.find_libtvm_ffi())
    path = cpp_extension.load(
        name,
        [str(folder / each) for each in SOURCES if each.endswith(suffixes)],
        extra_cflags=flags,
        extra_cuda_cflags=[*flags, *{}],
        extra_ldflags=[f"-L{{libraries}}", f"-L{{cpp_extension.CUDA_HOME}}/lib64/stubs", *{}],
        extra_include_paths=[str(folder), *tvm_ffi.libinfo.include_paths()],
        is_python_module=False,
    )
    return tvm_ffi.load_module(path)


_solution = _build()["{}"]
{})",
                      kPythonWriteFiles, python_strings(half_operator_flags()),
                      python_strings(links), solution.function, run_source(solution, task))};
}

}  // namespace

Record<Kernel> read_sol_solution(const fs::path& file, Task::Reader task) {
  const Field root = Field::parse(read_task_file(file), file.string());
  const Field spec = root.at("spec", R"({"entry_point": "kernel.py::run"})");
  SolSolution solution = read_spec(spec);
  solution.sources = read_sources(root.at("sources", R"([{"path": "kernel.py"}])"),
                                  file.has_parent_path() ? file.parent_path() : ".");
  if (!solution.sources.contains(solution.entry_file))
    spec.refuse("entry_point: '{}' is not among the sources; add it", solution.entry_file);
  if (solution.is_python() &&
      solution.sources.at(solution.entry_file).find(solution.function) == std::string::npos)
    spec.refuse("entry_point: {} has no '{}'; name its function", solution.entry_file,
                solution.function);
  if (task.getBenchmark() != Benchmark::SOL_EXEC_BENCH)
    root.refuse(
        "it is for SOL-ExecBench or FlashInfer, and {} is from neither; name its own problem",
        task.getName());
  if (solution.is_python()) {
    // FlashInfer and FlashInfer-Bench have opposite defaults, so the function itself decides.
    const auto own =
        python_fixed_parameters(solution.sources[solution.entry_file], solution.function);
    if (is_flashinfers(spec) && !spec.find("destination_passing_style") && own)
      solution.passes_destinations = own->size() != task.getInputs().size();
    return python_kernel(solution, task);
  }

  const std::string head = std::string{kSourcesHead} + python_files(solution.sources);
  if (uses_tvm_ffi(solution, spec)) return tvm_ffi_wrapping(solution, task).wrap(head);
  Wrapping wrapping = native_wrapping(solution, task);
  wrapping.others[kSpecFile] = spec.json() + "\n";
  return wrapping.wrap(head);
}

std::optional<SolSolution> native_solution_in(Kernel::Reader kernel, Task::Reader task) {
  for (const File::Reader file : kernel.getFiles()) {
    if (file.getPath() != kSpecFile) continue;
    SolSolution solution = read_spec(Field::parse(view(file.getContent()), kSpecFile));
    const std::optional<std::string> head = native_wrapping(solution, task).unwrap(kernel);
    if (!head || !head->starts_with(kSourcesHead)) break;
    auto sources = parse_python_files(trim(std::string_view{*head}.substr(kSourcesHead.size())));
    if (!sources) break;
    solution.sources = std::move(*sources);
    return solution;
  }
  return std::nullopt;
}

}  // namespace cultivar
