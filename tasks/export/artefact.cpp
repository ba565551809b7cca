#include "tasks/export/artefact.h"

#include <algorithm>
#include <array>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/flashinfer/flashinfer.h"
#include "tasks/gpu_mode/gpu_mode.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/load.h"
#include "tasks/model/export.h"
#include "tasks/nkibench/nkibench.h"
#include "tasks/own/own.h"
#include "tasks/sol/sol.h"

namespace cultivar {
namespace {

Record<Kernel> as_solution(const Winner& winner, const fs::path& main) {
  return load_solution(main, *winner.task);
}

constexpr std::array kExportFormats{
    ExportFormat{"sol-execbench", Benchmark::SOL_EXEC_BENCH, write_sol_solution, as_solution,
                 verify_with_sol, submit_to_sol},
    ExportFormat{"kernelbench", Benchmark::KERNELBENCH, write_model_new, as_solution,
                 verify_with_kernelbench},
    ExportFormat{"gpu-mode", Benchmark::GPU_MODE, write_submission, as_solution,
                 verify_with_gpu_mode, submit_with_popcorn},
    ExportFormat{"nkibench", Benchmark::NKIBENCH, write_nkibench_kernel, as_solution},
    ExportFormat{"flashinfer", std::nullopt, write_flashinfer_solution, as_solution},
    ExportFormat{"hf-kernels", std::nullopt, write_hf_kernel, read_torch_module},
    ExportFormat{kModelFormat, std::nullopt, write_model_region, read_torch_module},
    ExportFormat{"torch", std::nullopt, write_torch_module, read_torch_module},
    ExportFormat{"source", std::nullopt, write_source, read_source},
    ExportFormat{"unguarded-patch", std::nullopt, write_unguarded_patch, read_patch},
    ExportFormat{"patch", std::nullopt, write_patch, read_patch},
};

}  // namespace

std::vector<std::string> export_format_names() {
  std::vector<std::string> names(kExportFormats.size());
  std::ranges::transform(kExportFormats, names.begin(), &ExportFormat::name);
  return names;
}

const ExportFormat& export_format(std::string_view name) {
  const auto* found = std::ranges::find(kExportFormats, name, &ExportFormat::name);
  if (found != kExportFormats.end()) return *found;
  throw InputError{"there is no format '{}'; {}", name, suggestion(name, export_format_names())};
}

const ExportFormat& export_format(Task::Reader task) {
  if (task.hasRepository()) return export_format("patch");
  const auto* own = std::ranges::find(kExportFormats, std::optional{task.getBenchmark()},
                                      &ExportFormat::benchmark);
  return own != kExportFormats.end() ? *own : export_format("source");
}

Winner with_kernel(Winner winner, Kernel::Reader kernel) {
  winner.kernel = Record<Kernel>{kernel};
  return winner;
}

TextFiles files_of(const Winner& winner) {
  TextFiles files;
  for (const auto list : {winner.kernel->getFiles(), winner.task->getHeaders()}) {
    for (const File::Reader file : list) files[relative_path_of(file)] = str(file.getContent());
  }
  return files;
}

NativeBuild native_build(const Winner& winner) {
  const Kernel::Reader kernel = *winner.kernel;
  NativeBuild build{.flags = {"-O3", "-std=c++20"}};
  if (kernel.getLanguage() == Language::CUDA) {
    std::ranges::copy(half_operator_flags(), std::back_inserter(build.flags));
    build.link_flags = {"-Wl,--as-needed", "-lcuda"};
  } else {
    build.flags.insert(build.flags.end(), {"-march=native", "-fopenmp-simd"});
  }
  for (const File::Reader file : kernel.getFiles()) {
    const fs::path path = relative_path_of(file);
    const auto language = language_with_suffix(path.extension().string());
    if (language == Language::CPP || language == kernel.getLanguage())
      build.sources.push_back(path);
  }
  std::ranges::copy(flags_of(*winner.task, kernel), std::back_inserter(build.flags));
  for (const std::string& library : libraries_of(*winner.task, kernel))
    build.link_flags.push_back("-l" + library);
  return build;
}

std::optional<int> compute_capability(const Winner& winner) {
  if (winner.device->getTarget() != Target::CUDA) return std::nullopt;
  std::string digits = str(winner.device->getArchitecture());
  std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
  return static_cast<int>(parse_number(digits).value_or(0));
}

std::string gpu_of(const Winner& winner) {
  if (!winner.gpu.empty()) return winner.gpu;
  const std::vector<std::string_view> words = split(view(winner.device->getDeviceClass()), '-');
  std::string name{words.size() > 1 && words[0] == "tesla" ? words[1] : words[0]};
  std::ranges::transform(name, name.begin(), toupper);
  return name;
}

void write_files(const fs::path& folder, const Artefact& artefact) {
  for (const auto& [path, content] : artefact.files) write_file(folder / path, content);
}

void lay_out(const Winner& winner, const fs::path& main, const fs::path& folder) {
  for (const File::Reader file : winner.originals->getProblem())
    write_file(folder / relative_path_of(file), view(file.getContent()));
  write_file(folder / main.filename(), read_file(main));
}

void fail_for_no_verdict(std::string_view harness, const Finished& run, std::string_view remedy) {
  constexpr std::size_t kShown = 1500;
  const std::string_view said = trim(run.output);
  throw Unavailable{"{}'s harness gave no verdict, and {}; {}. It ended with:\n{}", harness,
                    run.exit ? run.exit->describe() : "took too long", remedy,
                    printable(said.substr(said.size() - std::min(said.size(), kShown)))};
}

}  // namespace cultivar
