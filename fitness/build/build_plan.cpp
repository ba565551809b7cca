#include "fitness/build/build_plan.h"

#include <algorithm>
#include <ranges>

#include "fitness/build/shim.h"
#include "fitness/judge/layout.h"
#include "fitness/neuron/chip.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/libraries.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/call.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

void add_files(BuildPlan& plan, const std::string& folder, capnp::List<File>::Reader files) {
  for (const File::Reader file : files) {
    plan.files[folder + relative_path_of(file)] = str(file.getContent());
  }
}

struct Sources {
  TextFiles files;
  std::vector<std::string> compiled;  ///< The first defines `run`.
};

Sources own_sources(Task::Reader /*task*/, Kernel::Reader kernel) {
  Sources sources;
  for (const File::Reader file : kernel.getFiles()) {
    const fs::path path = relative_path_of(file);
    const auto language = language_with_suffix(path.extension().string());
    if (sources.files.empty() || language == Language::CPP || language == kernel.getLanguage())
      sources.compiled.push_back(path);
    sources.files[path] = str(file.getContent());
  }
  return sources;
}

Sources repository_sources(Task::Reader task, Kernel::Reader kernel) {
  const std::string entry = fmt::format("cultivar_run{}", facts_of(kernel.getLanguage()).suffix);
  Sources sources{calling_files(task, entry), {entry}};
  for (const std::string& path : sources.files | std::views::keys) {
    if (path != entry) sources.compiled.push_back(path);
  }
  for (const auto path : task.getRepository().getSources())
    sources.compiled.push_back(relative_path_of(view(path)));
  sources.files.merge(unbundled(task, kernel));
  return sources;
}

/// A scalar that is not known ahead gets a value that Triton does not specialise on.
std::vector<Record<Scalar>> likely_scalars(Task::Reader task, Workload::Reader workload) {
  std::vector<Record<Scalar>> scalars;
  for (const Input::Reader input : workload.getInputs()) {
    const bool real = is_floating(task.getInputs()[scalars.size()].getDtype());
    scalars.push_back(input.isScalar() ? Record<Scalar>{input.getScalar()}
                                       : Record<Scalar>::build([&](Scalar::Builder guess) {
                                           real ? guess.setReal(1) : guess.setInteger(3);
                                         }));
  }
  return scalars;
}

}  // namespace

BuildPlan native_build_plan(Task::Reader task, Kernel::Reader kernel, Target target,
                            const Toolchain& toolchain,
                            const std::vector<std::string>& more_flags) {
  BuildPlan plan{.arguments = {toolchain.programs[0]}};
  const auto [files, sources] =
      (task.hasRepository() ? repository_sources : own_sources)(task, kernel);
  plan.files = files;
  add_files(plan, "", task.getHeaders());
  const std::string shim =
      fmt::format("cultivar_signature{}", facts_of(kernel.getLanguage()).suffix);
  plan.files[shim] = shim_source(task, target, toolchain, sources[0]);

  const auto append = [&](const std::vector<std::string>& words, const std::string& prefix = "") {
    for (const std::string& word : words) plan.arguments.push_back(prefix + word);
  };
  append(toolchain.flags);
  append(more_flags);
  append(flags_of(task, kernel));
  append({"-I.", shim, "-o", kBuildOutput});
  for (const std::string& path : sources | std::views::drop(1)) {
    // g++ would take it for C++. nvcc does not.
    const bool is_c = path.ends_with(".c") && target != Target::CUDA;
    append(is_c ? std::vector<std::string>{"-xc", "./" + path, "-xnone"}
                : std::vector{"./" + path});
  }
  append(toolchain.link_flags);
  // Whoever names a folder of libraries has chosen which to link.
  const bool has_folder = std::ranges::any_of(
      plan.arguments, [](const std::string& word) { return word.starts_with("-L"); });
  for (const std::string& library : libraries_of(task, kernel)) {
    const auto known = toolchain.library_arguments.find(library);
    append(!has_folder && known != toolchain.library_arguments.end() ? known->second
                                                                     : std::vector{"-l" + library});
  }
  return plan;
}

BuildPlan python_build_plan(Task::Reader task, Kernel::Reader kernel, Device::Reader device,
                            const Toolchain& toolchain, const std::vector<fs::path>& include) {
  BuildPlan plan;
  add_files(plan, "sources/", kernel.getFiles());
  add_files(plan, "sources/", task.getHeaders());
  plan.files["plan.json"] = to_json(*Record<DryRun>::build([&](DryRun::Builder dry_run) {
    dry_run.setSignature(python_signature_of(task));
    dry_run.setDevice(device);
    dry_run.setOutput(kBuildOutput);
    dry_run.setCompiler(toolchain.programs[0].string());
    fill(dry_run.initInclude(include.size()),
         std::vector<std::string>{include.begin(), include.end()});
    for (unsigned i = 0; i < task.getInputs().size(); ++i) {
      if (task.getInputs()[i].getByValue() && !task.getWorkloads()[0].getInputs()[i].isScalar())
        dry_run.setGuesses(true);
    }
    auto calls = dry_run.initCalls(task.getWorkloads().size());
    for (unsigned i = 0; i < calls.size(); ++i) {
      Layout{task, i}.describe_call(calls[i], 0, likely_scalars(task, task.getWorkloads()[i]));
    }
  }));
  return plan;
}

BuildPlan nki_build_plan(Task::Reader task, Kernel::Reader kernel, Device::Reader device) {
  BuildPlan plan{.arguments = {"compile", str(device.getArchitecture()),
                               std::to_string(neuron::physical_cores(device)),
                               signature_of(task, Target::NEURON)}};
  for (const auto flags : {task.getFlags(), kernel.getFlags()})
    std::ranges::copy(to_strings(flags), std::back_inserter(plan.arguments));
  add_files(plan, "sources/", kernel.getFiles());
  add_files(plan, "sources/", task.getHeaders());
  // A kernel's Python runs in its build, and has no business with the reference.
  plan.files["task.json"] = to_json(*Record<Task>{task}.with([](Task::Builder shapes) {
    shapes.initReference();
    shapes.initHeaders(0);
  }));
  return plan;
}

}  // namespace cultivar
