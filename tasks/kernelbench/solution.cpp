#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/export/python_guard.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/rules.h"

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

/// The problem as it was published, if the leaderboard's rules let it go along.
std::optional<std::string> problem_source(Task::Reader task) {
  const std::string_view reference = source_of(task.getReference());
  std::string source{reference.substr(0, reference.rfind(kWrappingMark))};
  // The statement means the same as an ellipsis, and elsewhere the word is prose.
  const auto in_word = [&](std::size_t at) {
    return at < source.size() &&
           (std::isalnum(static_cast<unsigned char>(source[at])) != 0 || source[at] == '_');
  };
  for (auto at = source.find("pass"); at != std::string::npos; at = source.find("pass", at + 1)) {
    if (!in_word(at - 1) && !in_word(at + 4)) source.replace(at, 4, "...");
  }
  if (broken_rule(task, source) || source.find("try:") != std::string::npos) return std::nullopt;
  return source;
}

std::string model_new(const Winner& winner, const std::optional<std::string>& problem) {
  const Task::Reader task = *winner.task;
  const CarriedCode kernel = carried(winner, "_KERNEL", Architecture::tested);
  const CarriedCode other = other_code(winner, problem);
  return fmt::format(R"({modules}

{kernel}

{other_files}

{write}

{glue}

class ModelNew(_problem()[0]):
    """Its weights are made as the problem's own model makes them."""


{code}
guard_model(
    ModelGuard(_code, ModelNew, _problem, bool(_IDLE), {other}, "Model"{nesting}), _WEIGHTS, {names}
)
)",
                     fmt::arg("modules", python_modules({"building", "importing", "models"})),
                     fmt::arg("kernel", kernel.files), fmt::arg("other_files", other.files),
                     fmt::arg("write", kPythonWriteFiles), fmt::arg("glue", view(task.getGlue())),
                     fmt::arg("code", python_tested(winner) + python_code(winner, kernel, "_code")),
                     fmt::arg("other", other.load), fmt::arg("nesting", ModelNames{task}.nesting()),
                     fmt::arg("names", python_strings(ModelNames{task}.arguments)));
}

}  // namespace

Wrapping kernelbench_wrapping(Task::Reader task) {
  const ModelNames names{task};
  const std::string signature = python_signature_of(task);
  const std::string device = python_names_of(task).outputs[0] + ".device";
  const std::string tail = fmt::format(
      R"(import cultivar_problem
import cultivar_twin

_twin = cultivar_twin.Twin(ModelNew, cultivar_problem._problem, cultivar_problem._WEIGHTS)


{}
    _twin.load([{}], {})


{}
    return {}
)",
      replace_all(signature, "def run(", "def prepare("), join(names.weights, ", "), device,
      signature, names.call("_twin(", ", " + device + ")", "cultivar_problem."));
  return {"ModelNew",
          tail,
          {{"cultivar_problem.py", str(task.getGlue())},
           {"cultivar_twin.py", read_text(helper_path("cultivar_twin.py"))}}};
}

Artefact write_model_new(const Winner& winner) {
  const auto own = kernelbench_wrapping(*winner.task).unwrap(*winner.kernel);
  const std::string name = file_name_for(winner);
  const std::optional<std::string> problem = problem_source(*winner.task);
  return {
      name,
      {{name, own ? guarded_model(winner, *own, problem, "Model") : model_new(winner, problem)}}};
}

}  // namespace cultivar
