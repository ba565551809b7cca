#include "protocol/fields.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/export/python_guard.h"
#include "tasks/kernel/identifiers.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/own/own.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// An operator's parameters and what it returns, as two Python strings.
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
  return fmt::format(R"("{}", "{}")", join(parameters, ", "),
                     outputs.size() == 1 ? outputs[0] : "(" + join(outputs, ", ") + ")");
}

}  // namespace

std::string torch_module_source(const Winner& winner, std::vector<std::string> modules) {
  const Task::Reader task = *winner.task;
  const std::string op = task_identifier(view(task.getName()));
  modules.insert(modules.begin(), {"building", "importing", "layers"});
  const CarriedCode kernel = carried(winner, "_KERNEL", Architecture::tested);
  const Winner of_reference = with_kernel(winner, task.getReference());
  const CarriedCode reference = carried(of_reference, "_REFERENCE");
  const std::string body = fmt::format(
      "{}\n\n{}\n\n{}\n\n{}\n\n{}{}{}", python_modules(modules), kernel.files, reference.files,
      kPythonWriteFiles, python_tested(winner), python_code(winner, kernel, "_code"),
      task.getReference().getLanguage() == Language::PYTHON
          ? fmt::format("_reference = PythonCode(lambda: {})\n", reference.load)
          : python_code(of_reference, reference, "_reference"));
  return fmt::format(
      R"(# `op`, which is also torch.ops.cultivar.{0}, takes all of the task's inputs.
# `Layer` is made from the constant ones, keeps them prepared, and is called with the others.
# A call that is unlike those in evidence.json goes to the task's reference.

{1}

class Layer(PreparedLayer):
    _operator = Operator(_code, _reference, "{0}_{2}", {3})


op = Layer._operator.op
torch.ops.cultivar.{0} = op
)",
      op, body, content_hash(body).substr(0, 12), schema_of(task));
}

Artefact write_torch_module(const Winner& winner) {
  // With a prefix, so that a task called `copy` hides no module.
  const std::string file =
      fmt::format("cultivar_{}.py", task_identifier(view(winner.task->getName())));
  return {file, {{file, torch_module_source(winner)}}};
}

Record<Kernel> read_torch_module(const Winner& winner, const fs::path& main) {
  const std::string caller = fmt::format(
      R"(import cultivar_caller
import exported

_caller = cultivar_caller.Caller(exported)
prepare = _caller.prepare


{}
    return _caller.run({})
)",
      python_signature_of(*winner.task), join(python_names_of(*winner.task).inputs, ", "));
  return make_kernel(
      Language::PYTHON,
      std::vector{make_file("kernel.py", caller), make_file("exported.py", read_text(main)),
                  make_file("cultivar_caller.py", read_text(helper_path("cultivar_caller.py")))});
}

}  // namespace cultivar
