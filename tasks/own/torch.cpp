#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/callable.h"
#include "tasks/identifiers.h"
#include "tasks/language.h"
#include "tasks/own/own.h"
#include "tasks/signature.h"
#include "tasks/sizes.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

std::string schema_of(Task::Reader task) {
  const std::vector<std::string> names = python_names_of(task).inputs;
  std::vector<std::string> parameters;
  for (const Argument::Reader input : task.getInputs()) {
    const Dtype dtype = input.getDtype();
    const char* scalar = is_floating(dtype) ? "float" : dtype == Dtype::BOOL ? "bool" : "int";
    parameters.push_back(
        fmt::format("{} {}", input.getByValue() ? scalar : "Tensor", names[parameters.size()]));
  }
  const std::vector<std::string> outputs(task.getOutputs().size(), "Tensor");
  return fmt::format("({}) -> {}", join(parameters, ", "),
                     outputs.size() == 1 ? outputs[0] : "(" + join(outputs, ", ") + ")");
}

/// A kernel trusts its arguments, so they are checked here.
std::string checks_of(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const Sizes sizes{task, Sizes::Dialect::python};
  std::string checks;
  for (unsigned i = 0; i < task.getInputs().size(); ++i) {
    const Argument::Reader input = task.getInputs()[i];
    if (input.getByValue()) continue;
    checks += fmt::format("    inputs[{0}] = _checked({1}, inputs[{0}], [{2}], {3})\n", i,
                          python_string(view(input.getName())), join(sizes.dims(i), ", "),
                          python_dtype(input.getDtype()));
  }
  return checks;
}

}  // namespace

Artefact write_torch_module(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const std::string op = task_identifier(view(task.getName()));
  // With a prefix, so that a task called `copy` hides no module.
  const std::string name = "cultivar_" + op;
  const Target target = winner.device->getTarget();
  const bool one = task.getOutputs().size() == 1;
  const std::string source = fmt::format(
      R"(# Importing this registers torch.ops.cultivar.{op}, which is also `op` below.
# It has no gradient, and was judged only at the shapes in evidence.json.

{callable}

def _checked(name, tensor, shape, dtype):
    if list(tensor.shape) != shape or tensor.dtype != dtype or tensor.device.type != "{device}":
        found = f"{{tensor.dtype}}{{list(tensor.shape)}} on {{tensor.device}}"
        raise ValueError(f"{{name}} is {{found}}, and must be {{dtype}}{{shape}} on {device}")
{layout}    return tensor if tensor.data_ptr() % 256 == 0 else tensor.clone()


@torch.library.custom_op("cultivar::{op}", mutates_args=(), schema="{schema}")
def _operator(*arguments):
    inputs = list(arguments)
{checks}    with {guard}:
        return {open}_call(inputs, given=arguments){close}


@_operator.register_fake
def _shapes(*inputs):
    return {open}_outputs_for(inputs){close}


op = torch.ops.cultivar.{op}
)",
      fmt::arg("op", op), fmt::arg("callable", callable_source(winner, "_operator")),
      fmt::arg("device", name_of(target)),
      fmt::arg("layout", winner.is_strided ? "" : "    tensor = tensor.contiguous()\n"),
      fmt::arg("schema", schema_of(task)), fmt::arg("checks", checks_of(winner)),
      fmt::arg("guard", target == Target::CUDA
                            ? "torch.cuda.device_of(next(filter(torch.is_tensor, inputs), None))"
                            : "torch.no_grad()"),
      fmt::arg("open", one ? "" : "tuple("), fmt::arg("close", one ? "[0]" : ")"));
  return {name + ".py", {{name + ".py", source}}};
}

Record<Kernel> read_torch_module(const Winner& winner, const fs::path& main) {
  const Task::Reader task = *winner.task;
  const std::string caller =
      fmt::format("import {} as _module\n\n\n{}\n    return _module.op({})\n", main.stem().string(),
                  python_signature_of(task), join(python_names_of(task).inputs, ", "));
  return make_kernel(Language::PYTHON, std::vector{make_file("kernel.py", caller),
                                                   make_file(main.filename(), read_text(main))});
}

}  // namespace cultivar
