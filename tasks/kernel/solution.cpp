#include "tasks/kernel/solution.h"

#include "protocol/fields.h"
#include "tasks/gpu_mode/gpu_mode.h"
#include "tasks/kernel/kernel_files.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_source.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/nkibench/nkibench.h"
#include "tasks/sol/solution.h"

namespace cultivar {

Record<Kernel> load_solution(const fs::path& path, Task::Reader task) {
  if (path.extension() == ".json") return read_sol_solution(path, task);
  Record<Kernel> kernel = load_kernel(path);
  const std::string_view source = source_of(*kernel);
  if (path.extension() != ".py" || is_wrapped(source)) return kernel;

  const bool is_model = python_defines(source, "ModelNew");
  const bool is_submission = python_defines(source, "custom_kernel");
  if (is_model && task.getBenchmark() == Benchmark::KERNELBENCH)
    return kernelbench_wrapping(task).wrap(source);
  if (is_submission && task.getBenchmark() == Benchmark::GPU_MODE)
    return gpu_mode_wrapping(task).wrap(source);
  if (python_defines(source, "run")) return kernel;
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

}  // namespace cultivar
