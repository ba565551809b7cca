#include "tasks/load.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/flashinfer/flashinfer.h"
#include "tasks/gpu_mode/gpu_mode.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"
#include "tasks/kernel/python_source.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/model/region.h"
#include "tasks/nkibench/nkibench.h"
#include "tasks/options/options.h"
#include "tasks/repository/repository.h"
#include "tasks/sol/sol.h"
#include "tasks/sol/solution.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

/// A suite is a folder of tasks, or a folder of those.
constexpr int kSuiteDepth = 2;
constexpr std::size_t kMostTasks = 2000;

struct Format {
  Benchmark benchmark;
  /// The file that makes a folder a task in this format. Empty where a task is one file.
  std::string_view marker;
  bool (*is_problem)(std::string_view source);  ///< Whether Python is such a file.
  /// Null where a problem states its shapes, so that none of its Python has to run.
  TextFiles (*files_to_describe)(const fs::path& file);
  LoadedTask (*read)(const FoundProblem& problem);
  /// Where a file's place makes it a task. Its folder is then the one of its name, if any.
  bool (*is_placed)(const fs::path& file) = nullptr;
};

/// KernelBook's class has a name of its own. A solution often repeats its problem's functions.
bool is_kernelbench_problem(std::string_view source) {
  const auto has = [&](std::string_view name) { return python_defines(source, name); };
  return has("get_inputs") && (has("Model") || (has("get_init_inputs") && !has("ModelNew")));
}

bool is_nkibench_problem(std::string_view source) {
  return python_defines(source, "forward") && python_defines(source, "transform_to_nki_inputs");
}

constexpr std::array kFormats{
    Format{Benchmark::SOL_EXEC_BENCH, "definition.json", nullptr, nullptr, read_sol_problem},
    Format{Benchmark::SOL_EXEC_BENCH, "", nullptr, nullptr, read_trace_problem,
           is_trace_definition},
    Format{Benchmark::GPU_MODE, "task.yml", nullptr, gpu_mode_files, read_gpu_mode_problem},
    Format{Benchmark::KERNELBENCH, "", is_kernelbench_problem, lone_problem_files,
           read_kernelbench_problem},
    Format{Benchmark::NKIBENCH, "", is_nkibench_problem, lone_problem_files,
           read_nkibench_problem}};

using Found = std::array<std::vector<fs::path>, kFormats.size()>;

/// In order, with 9_x before 10_x. Hidden ones are left out.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
      if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError{"cannot list {}: {}; check its permissions", folder.string(),
                     error.code().message()};
  }
  std::ranges::sort(entries, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return entries;
}

bool is_task_file(const fs::path& path, const Format& format) {
  if (format.is_placed) return format.is_placed(path);
  if (!format.marker.empty()) return path.filename() == format.marker && is_file(path);
  if (path.extension() != ".py" || !is_file(path)) return false;
  try {
    return format.is_problem(read_task_file(path));
  } catch (const InputError&) {
    return true;  // Reading it again will say why.
  }
}

void find_tasks(const fs::path& path, int depth, Found& found) {
  for (std::size_t i = 0; i < kFormats.size(); ++i) {
    const std::string_view marker = kFormats[i].marker;
    if (is_task_file(path, kFormats[i])) return found[i].push_back(path);
    if (!marker.empty() && !path.empty() && is_file(path / marker))
      return found[i].push_back(path / marker);
  }
  if (std::error_code ignored; depth == 0 || !fs::is_directory(path, ignored)) return;
  for (const fs::path& entry : entries_of(path)) find_tasks(entry, depth - 1, found);
}

bool is_start(const fs::path& path) {
  if (!path.filename().string().starts_with("start")) return false;
  if (!fs::is_directory(path))
    return language_with_suffix(path.extension().string()) || path.extension() == ".json";
  return is_file(path / "kernel.cpp") || is_file(path / "kernel.cu") || is_file(path / "kernel.py");
}

/// Applies what the task's folder adds to it.
LoadedTask completed(LoadedTask loaded, const fs::path& file, const Format& format) {
  const fs::path folder = format.is_placed         ? fs::path{file}.replace_extension()
                          : file.has_parent_path() ? file.parent_path()
                                                   : ".";
  if (!fs::is_directory(folder)) return loaded;
  if (is_file(folder / "cultivar.yml"))
    loaded.warnings.emplace_back("cultivar.yml is not read; rename it to cultivar.yaml");
  loaded.task = with_options(loaded.task, folder);
  if (names_repository(folder)) return with_repository(std::move(loaded), folder);

  const Task::Reader task = *loaded.task;
  // Many problems of these two share a folder, so a kernel there is for none in particular.
  if (task.getBenchmark() == Benchmark::NKIBENCH) {
    for (const fs::path& path : nkibench_baselines(file)) {
      if (task.getNkiDialect() == NkiDialect::LEGACY)
        loaded.starts.push_back(load_start(path, task));
    }
  } else if (task.getBenchmark() != Benchmark::KERNELBENCH) {
    for (const fs::path& path : entries_of(folder)) {
      if (is_start(path)) loaded.starts.push_back(load_start(path, task));
    }
  }
  const bool asks_for_python = task.getLanguages().size() > 0 && allows(task, Language::PYTHON);
  if (asks_for_python && task.getPolicy().getLibraryCalls() &&
      task.getReference().getLanguage() == Language::PYTHON) {
    loaded.starts.push_back({kReferenceStart, reference_as_kernel(task)});
  }
  return loaded;
}

void read_into(Suite& suite, const Format& format, const std::vector<fs::path>& files,
               const Reading& reading) {
  const auto unless_refused = [&](const auto& step) {
    try {
      step();
    } catch (const InputError& error) {
      suite.refusals.emplace_back(error.what());
    }
  };
  const auto needs = format.files_to_describe;
  std::vector<FoundProblem> problems;
  for (const fs::path& file : files)
    unless_refused([&] { problems.push_back({file, needs ? needs(file) : TextFiles{}}); });
  if (needs) describe_each(format.benchmark, problems, reading);
  for (const FoundProblem& problem : problems) {
    if (needs && problem.description.empty()) {
      suite.unreached.push_back(problem.file);
    } else {
      unless_refused(
          [&] { suite.tasks.push_back(completed(format.read(problem), problem.file, format)); });
    }
  }
}

/// Lets a `run` or `prepare` that takes only the inputs be called as any kernel's is.
Record<Kernel> taking_outputs(const Record<Kernel>& kernel, Task::Reader task) {
  if (task.getBenchmark() == Benchmark::NKIBENCH || target_needed_by(*kernel) == Target::NEURON)
    return kernel;
  const std::string_view source = source_of(*kernel);
  std::string tail;
  for (const char* name : {"prepare", "run"}) {
    const auto inputs = python_fixed_parameters(source, name);
    if (!inputs || inputs->size() != task.getInputs().size()) continue;
    tail += fmt::format(R"(_own_{0} = {0}


def {0}({1}{2}*_outputs):
    return _own_{0}({1})
)",
                        name, join(*inputs, ", "), inputs->empty() ? "" : ", ");
  }
  return tail.empty()
             ? kernel
             : with_source(*kernel, fmt::format("{}\n{}{}", trim(source), kWrappingMark, tail));
}

}  // namespace

Suite load_tasks(const fs::path& path, const Reading& reading) {
  Found found;
  std::error_code ignored;
  const bool is_trace = fs::is_directory(path / "definitions", ignored);
  find_tasks(path, is_trace ? kSuiteDepth + 1 : kSuiteDepth, found);
  std::size_t count = 0;
  for (const std::vector<fs::path>& files : found) count += files.size();
  if (count == 0) {
    throw InputError{
        "{} {}; name a folder that holds definition.json or task.yml, a KernelBench or NKIBench "
        "problem, a folder of those or a FlashInfer Trace, or write a task with `cultivar init "
        "DIR`",
        path.string(), fs::exists(path, ignored) ? "is not a task" : "does not exist"};
  }
  if (count > kMostTasks)
    throw InputError{"{} is over the limit of {} tasks; name fewer", path.string(), kMostTasks};

  Suite suite;
  for (std::size_t i = 0; i < kFormats.size(); ++i)
    read_into(suite, kFormats[i], found[i], reading);
  if (count == 1 && !suite.refusals.empty()) throw InputError{"{}", suite.refusals[0]};
  return suite;
}

LoadedTask load_task(const fs::path& path, const Reading& reading) {
  Suite suite = load_tasks(path, reading);
  const std::size_t count = suite.tasks.size() + suite.refusals.size();
  if (count > 1) throw InputError{"{} holds {} tasks; name one of them", path.string(), count};
  return std::move(suite.tasks.at(0));
}

Record<Kernel> load_solution(const fs::path& path, Task::Reader task) {
  if (task.hasRepository()) return load_repository_kernel(path, task);
  if (path.extension() == ".json") return read_sol_solution(path, task);
  Record<Kernel> kernel = load_kernel(path);
  const std::string_view source = source_of(*kernel);
  if (kernel->getLanguage() != Language::PYTHON || is_wrapped(source)) return kernel;
  if (path.extension() != ".py") return taking_outputs(kernel, task);

  const bool is_model = python_defines(source, "ModelNew");
  const bool is_submission = python_defines(source, "custom_kernel");
  if (is_model && task.getBenchmark() == Benchmark::KERNELBENCH)
    return kernelbench_wrapping(task).wrap(source);
  if (is_submission && task.getBenchmark() == Benchmark::GPU_MODE)
    return gpu_mode_wrapping(task).wrap(source);
  if (python_defines(source, "run")) return taking_outputs(kernel, task);
  if (task.getBenchmark() == Benchmark::NKIBENCH) {
    if (const auto renamed = with_entry_renamed(source)) return with_source(*kernel, *renamed);
  }
  if (!is_model && !is_submission) {
    if (task.getBenchmark() == Benchmark::SOL_EXEC_BENCH) return kernel;
    throw InputError{"{} has no entry point; define `{}` at its top level, or a kernel's `run`",
                     path.string(),
                     task.getBenchmark() == Benchmark::GPU_MODE   ? "custom_kernel"
                     : task.getBenchmark() == Benchmark::NKIBENCH ? "kernel"
                                                                  : "ModelNew"};
  }
  throw InputError{"{} is a solution for {}, and {} is not from there; name its own problem",
                   path.string(), is_model ? "KernelBench" : "GPU MODE", task.getName()};
}

StartingKernel load_start(const fs::path& path, Task::Reader task) {
  const fs::path named = path.has_filename() ? path : path.parent_path();
  StartingKernel start{named.filename().string(), load_solution(path, task)};
  if (task.hasRepository()) return start;
  if (!fs::is_directory(path)) {
    start.originals.push_back(make_file(start.name, read_file(path)));
    return start;
  }
  for (const File::Reader file : start.kernel->getFiles()) {
    const std::string name = str(file.getPath());
    start.originals.push_back(make_file(start.name + "/" + name, read_file(path / name)));
  }
  return start;
}

std::optional<Target> implied_target(const LoadedTask& loaded) {
  std::optional<Target> target = facts_of(loaded.task->getReference().getLanguage()).target;
  if (needs_a_gpu(*loaded.task)) target = Target::CUDA;
  if (region_pattern(*loaded.task)) target = region_target(*loaded.task);
  if (loaded.task->getBenchmark() == Benchmark::NKIBENCH ||
      loaded.task->getNkiDialect() != NkiDialect::CURRENT) {
    target = Target::NEURON;
  }
  std::string witness = "the reference";
  for (const auto& [name, kernel, originals] : loaded.starts) {
    const std::optional<Target> own = target_needed_by(*kernel);
    if (!own || own == target) continue;
    const bool only_the_reference =
        witness == "the reference" && target == traits_of(*own).reference_target;
    if (target && !only_the_reference) {
      throw InputError{"task '{}': {} is for {} but {} is for {}; keep the files of one target",
                       loaded.task->getName(),
                       witness,
                       name_of(*target),
                       name,
                       name_of(*own)};
    }
    target = own;
    witness = name;
  }
  return target;
}

}  // namespace cultivar
