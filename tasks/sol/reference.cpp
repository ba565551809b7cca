#include "tasks/sol/reference.h"

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_source.h"
#include "tasks/load.h"
#include "tasks/shapes/workload.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

std::vector<std::string> native_references(const fs::path& folder) {
  std::vector<std::string> names;
  for (const char* name : {"reference.cpp", "reference.cu"}) {
    if (is_file(folder / name)) names.emplace_back(name);
  }
  return names;
}

Record<Kernel> native_reference(const Field& definition, const fs::path& folder) {
  const std::vector<std::string> names = native_references(folder);
  if (names.empty()) {
    definition.refuse(
        "there is no reference; put Python source in a \"reference\" field, or write reference.cpp "
        "or reference.cu beside this file");
  }
  if (names.size() > 1) {
    definition.refuse("{} could each be the reference; keep one", join(names, " and "));
  }
  return load_kernel(folder / names.front());
}

/// Inputs are passed by position, so parameters in another order would get the wrong tensors.
Record<Kernel> python_reference(const Field& field, Task::Reader task) {
  const std::vector<std::string> inputs = names_of(task.getInputs());
  const std::string source = field.text();
  const auto parameters = python_parameters(source, "run");
  if (!parameters) {
    field.refuse("there is no top-level `run`; write Python source with `def run({}):`",
                 join(inputs, ", "));
  }
  if (*parameters != inputs) {
    field.refuse("`run` takes ({}) but the inputs are ({}); use the same names in the same order",
                 join(*parameters, ", "), join(inputs, ", "));
  }
  return make_kernel(Language::PYTHON, source);
}

std::string custom_inputs_function(const Field& field, Kernel::Reader reference) {
  std::string name = field.name();
  if (reference.getLanguage() != Language::PYTHON) {
    field.refuse("custom inputs need a Python reference; add a \"reference\" field or remove this");
  }
  if (!python_parameters(source_of(reference), name)) {
    field.refuse("the reference has no top-level `{0}`; add `def {0}(axes, device):`", name);
  }
  return name;
}

}  // namespace

void read_reference(const Field& definition, const fs::path& folder, Task::Builder task,
                    Warnings& warnings) {
  if (const auto python = definition.find("reference")) {
    task.setReference(*python_reference(*python, task));
    for (const std::string& name : native_references(folder)) {
      warnings.add("{} is passed over, because definition.json has a \"reference\" field", name);
    }
  } else {
    task.setReference(*native_reference(definition, folder));
  }
  if (const auto entrypoint = definition.find("custom_inputs_entrypoint")) {
    task.setCustomInputs(custom_inputs_function(*entrypoint, task.getReference()));
  }
}

}  // namespace cultivar
