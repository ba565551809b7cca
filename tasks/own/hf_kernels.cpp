#include <nlohmann/json.hpp>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/kernel/identifiers.h"
#include "tasks/kernel/signature.h"
#include "tasks/own/own.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// `kernels` refuses a layer that has a constructor, or any member but these.
std::string layers_source(Task::Reader task) {
  const std::vector<std::string> names = python_names_of(task).inputs;
  std::string passed;
  for (unsigned i = 0; const Argument::Reader input : task.getInputs()) {
    if (!input.getConstant() && !input.getByValue()) passed += ", " + names[i];
    ++i;
  }
  return fmt::format(R"(import torch as _torch

from ._kernel import _forward


class Layer(_torch.nn.Module):
    """For `kernelize`. The task's constants and scalars are the module's attributes."""

    has_backward = True  # A call that needs a gradient runs the module's own `forward`.
    can_torch_compile = True

    def forward(_module{0}):
        return _forward.call(__class__, _module{0})
)",
                     passed);
}

std::string metadata_for(Task::Reader task, Target backend, const TextFiles& files) {
  using Json = nlohmann::ordered_json;
  std::string name = lower_case("cultivar_" + task_identifier(view(task.getName())));
  name.erase(name.find_last_not_of('_') + 1);
  Json digests;
  for (const auto& [path, content] : files) digests[path] = sha256_in_base64(content);
  const Json metadata{{"name", replace_all(name, "_", "-")},
                      {"id", fmt::format("_{}_{}_{}", name, name_of(backend),
                                         content_hash(digests.dump()).substr(0, 12))},
                      {"version", 1},
                      {"license", "unknown"},
                      {"python-depends", Json::array()},
                      // It names no architecture, since the guard has an answer on any GPU.
                      {"backend", {{"type", name_of(backend)}}},
                      {"digest", {{"algorithm", "sha256"}, {"files", digests}}}};
  return metadata.dump(2) + "\n";
}

}  // namespace

Artefact write_hf_kernel(const Winner& winner) {
  const TextFiles files{{"__init__.py", R"(from . import layers
from ._kernel import Layer, op, refresh

__all__ = ["Layer", "layers", "op", "refresh"]
)"},
                        {"_kernel.py", torch_module_source(winner, {"kernelized"}) +
                                           "_forward = KernelizedForward(Layer._operator)\n"
                                           "refresh = _forward.refresh\n"},
                        {"layers.py", layers_source(*winner.task)}};
  const auto variant_for = [](Target backend) {
    return fmt::format("build/torch-{}/", name_of(backend));
  };
  const Target target = winner.device->getTarget();
  Artefact artefact{.main = variant_for(target) + "_kernel.py"};
  if (!has_constants(*winner.task) && winner.task->getInputs().size() > 1) {
    artefact.caveat =
        "`kernelize` needs a module whose forward takes every tensor of the task; to read a weight "
        "from the module instead, list it under `constants` in cultivar.yaml and search again";
  }
  // Under a PyTorch that was built for CUDA, `kernels` looks for that variant even with no GPU.
  for (const Target backend : {target, Target::CUDA}) {
    for (const auto& [path, content] : files) artefact.files[variant_for(backend) + path] = content;
    artefact.files[variant_for(backend) + "metadata.json"] =
        metadata_for(*winner.task, backend, files);
  }
  return artefact;
}

}  // namespace cultivar
