#include "fitness/build/blueprint.h"

#include "fitness/build/shim.h"
#include "fitness/judge/layout.h"
#include "fitness/neuron/chip.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "tasks/language.h"
#include "tasks/signature.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

void add_files(Blueprint& blueprint, const std::string& folder, capnp::List<File>::Reader files) {
  for (const File::Reader file : files) {
    blueprint.files[folder + relative_path_of(file)] = str(file.getContent());
  }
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

Blueprint native_blueprint(Task::Reader task, Kernel::Reader kernel, Target target,
                           const Toolchain& toolchain, const std::vector<std::string>& more_flags) {
  Blueprint blueprint{.arguments = {toolchain.programs[0]}};
  add_files(blueprint, "", kernel.getFiles());
  add_files(blueprint, "", task.getHeaders());
  const std::string shim =
      fmt::format("cultivar_signature{}", facts_of(kernel.getLanguage()).suffix);
  blueprint.files[shim] = shim_source(task, target, toolchain, str(kernel.getFiles()[0].getPath()));

  const auto append = [&](const std::vector<std::string>& words, const std::string& prefix = "") {
    for (const std::string& word : words) blueprint.arguments.push_back(prefix + word);
  };
  append(toolchain.flags);
  append(more_flags);
  append(to_strings(task.getFlags()));
  append(to_strings(kernel.getFlags()));
  append({"-I.", shim, "-o", kBuildOutput});
  for (unsigned i = 1; i < kernel.getFiles().size(); ++i) {
    const fs::path path = relative_path_of(kernel.getFiles()[i]);
    const auto language = language_with_suffix(path.extension().string());
    if (language == Language::CPP || language == kernel.getLanguage()) append({path}, "./");
  }
  append(toolchain.link_flags);
  append(to_strings(task.getLibraries()), "-l");
  append(to_strings(kernel.getLibraries()), "-l");
  return blueprint;
}

Blueprint python_blueprint(Task::Reader task, Kernel::Reader kernel, Device::Reader device,
                           const Toolchain& toolchain, const std::vector<fs::path>& include) {
  Blueprint blueprint;
  add_files(blueprint, "sources/", kernel.getFiles());
  add_files(blueprint, "sources/", task.getHeaders());
  blueprint.files["plan.json"] = to_json(*Record<Rehearsal>::build([&](Rehearsal::Builder plan) {
    plan.setSignature(python_signature_of(task));
    plan.setDevice(device);
    plan.setOutput(kBuildOutput);
    plan.setCompiler(toolchain.programs[0].string());
    fill(plan.initInclude(include.size()),
         std::vector<std::string>{include.begin(), include.end()});
    for (unsigned i = 0; i < task.getInputs().size(); ++i) {
      if (task.getInputs()[i].getByValue() && !task.getWorkloads()[0].getInputs()[i].isScalar())
        plan.setGuesses(true);
    }
    auto calls = plan.initCalls(task.getWorkloads().size());
    for (unsigned i = 0; i < calls.size(); ++i) {
      Layout{task, i}.describe_call(calls[i], 0, likely_scalars(task, task.getWorkloads()[i]));
    }
  }));
  return blueprint;
}

Blueprint nki_blueprint(Task::Reader task, Kernel::Reader kernel, Device::Reader device) {
  Blueprint blueprint{.arguments = {"compile", str(device.getArchitecture()),
                                    std::to_string(neuron::physical_cores(device)),
                                    signature_of(task, Target::NEURON)}};
  for (const auto flags : {task.getFlags(), kernel.getFlags()})
    std::ranges::copy(to_strings(flags), std::back_inserter(blueprint.arguments));
  add_files(blueprint, "sources/", kernel.getFiles());
  add_files(blueprint, "sources/", task.getHeaders());
  // A kernel's Python runs in its build, and has no business with the reference.
  blueprint.files["task.json"] = to_json(*Record<Task>{task}.with([](Task::Builder shapes) {
    shapes.initReference();
    shapes.initHeaders(0);
  }));
  return blueprint;
}

}  // namespace cultivar
