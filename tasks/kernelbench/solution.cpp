#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/callable.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/signature.h"

namespace cultivar {
namespace {

/// As its batch evaluation names a sample, where the level and the number are known.
std::string file_name_for(const Winner& winner) {
  constexpr std::string_view kLevel = "level";
  const std::string_view folder = view(winner.originals->getLevel());
  const auto level =
      folder.starts_with(kLevel) ? parse_number(folder.substr(kLevel.size())) : std::nullopt;
  const auto number = parse_number(split(view(winner.task->getName()), '_').front());
  if (!level || !number) return "model_new.py";
  return fmt::format("level_{}_problem_{}_sample_0_kernel.py", *level, *number);
}

std::string model_new(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const ModelNames names{task};
  std::vector<std::string> arguments = names.arguments;
  for (unsigned i = 0; i < arguments.size(); ++i) {
    // The harness makes every tensor float32.
    const Argument::Reader input = task.getInputs()[i];
    if (!input.getByValue() && input.getDtype() != Dtype::FLOAT32)
      arguments[i] += fmt::format(".to({})", python_dtype(input.getDtype()));
  }
  return fmt::format(R"({callable}

{glue}

class ModelNew(_problem()[0]):
    """Its weights are made as the problem's own model makes them."""

    def forward(_self, {parameters}):
        _inputs = [{arguments}]
        return _call(_inputs + _weights_of(_self, _inputs))[0]


def _weights_of(model, inputs):
    import operator

    device = next((each.device for each in inputs if isinstance(each, torch.Tensor)), None)
    known = vars(model).setdefault("_cultivar_weights", {{}})
    if device not in known:
        known[device] = [operator.attrgetter(path)(model).to(device) for path in _WEIGHTS]
    return known[device]
)",
                     fmt::arg("callable", callable_source(winner, "ModelNew")),
                     fmt::arg("glue", view(task.getGlue())),
                     fmt::arg("parameters", join(names.arguments, ", ")),
                     fmt::arg("arguments", join(arguments, ", ")));
}

}  // namespace

Wrapping kernelbench_wrapping(Task::Reader task) {
  const ModelNames names{task};
  const std::string signature = python_signature_of(task);
  const std::string device = python_names_of(task).outputs[0] + ".device";
  const std::string tail =
      fmt::format(R"(import cultivar_problem
import cultivar_twin

_twin = cultivar_twin.Twin(ModelNew, cultivar_problem._problem, cultivar_problem._WEIGHTS)


{}
    _twin.load([{}], {})


{}
    return _twin([{}], {})
)",
                  replace_all(signature, "def run(", "def prepare("), join(names.weights, ", "),
                  device, signature, join(names.arguments, ", "), device);
  return {"ModelNew",
          tail,
          {{"cultivar_problem.py", str(task.getGlue())},
           {"cultivar_twin.py", read_text(helper_path("cultivar_twin.py"))}}};
}

Artefact write_model_new(const Winner& winner) {
  const auto own = kernelbench_wrapping(*winner.task).unwrap(*winner.kernel);
  const std::string name = file_name_for(winner);
  return {name, {{name, own ? *own : model_new(winner)}}};
}

}  // namespace cultivar
