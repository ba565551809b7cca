#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

std::string reference_source(Task::Reader task, std::string_view problem, bool generates) {
  const std::string_view glue = view(task.getGlue());
  const ModelNames names{task};
  std::string source =
      fmt::format(R"({}
{}import torch

{}
with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
    _model = Model(*get_init_inputs())


@torch.no_grad()
def run({}):
    _weights = {{path: each for path, each in zip(_WEIGHTS, [{}]) if path not in _IDLE}}
    return {}
)",
                  trim(problem), kWrappingMark, glue.substr(glue.rfind("\n_WEIGHTS =") + 1),
                  join(python_names_of(task).inputs, ", "), join(names.weights, ", "),
                  names.call("torch.func.functional_call(_model, _weights, tuple(", "))", ""));
  if (!generates) return source;
  return source + fmt::format(R"(

def {}(axes, device):
    import operator

    with torch.device(device):
        model = Model(*get_init_inputs())
        values = [*{}, *(operator.attrgetter(path)(model) for path in _WEIGHTS)]
    return dict(zip({}, values))
)",
                              kInputGenerator,
                              names.is_nested ? "_inputs(get_inputs())" : "get_inputs()",
                              python_strings(names_of(task.getInputs())));
}

}  // namespace

ModelNames::ModelNames(Task::Reader task)
    : is_nested{view(task.getGlue()).find("\n_NESTING =") != std::string_view::npos} {
  PythonNames names = python_names_of(task);
  for (unsigned i = 0; std::string & name : names.inputs) {
    (task.getInputs()[i++].getOfModel() ? weights : arguments).push_back(std::move(name));
  }
}

std::string ModelNames::call(std::string_view before, std::string_view after,
                             std::string_view module) const {
  const std::string list = "[" + join(arguments, ", ") + "]";
  if (!is_nested) return fmt::format("{}{}{}", before, list, after);
  return fmt::format("{0}_outputs({1}{0}_arguments({2}){3})", module, before, list, after);
}

LoadedTask read_kernelbench_problem(const FoundProblem& problem) {
  const fs::path& file = problem.file;
  // A KernelBook problem gets a few lines that make it one of KernelBench's.
  const std::string source = problem.files.at("reference.py") +
                             Field::parse(problem.description, file).text_at("addition");
  LoadedTask loaded;
  loaded.task = read_description(problem.description, file).with([&](Task::Builder task) {
    bool generates = false;
    for (const Input::Reader input : task.asReader().getWorkloads()[0].getInputs())
      generates |= input.isCustom();
    task.setName(one_line(file.stem().string(), 256));
    task.setBenchmark(Benchmark::KERNELBENCH);
    task.getWorkloads()[0].setId("all");
    task.setCustomInputs(generates ? kInputGenerator : "");
    task.setReference(*make_kernel(Language::PYTHON, reference_source(task, source, generates)));
  });
  loaded.originals = Record<Originals>::build([&](Originals::Builder originals) {
    originals.initProblem(1).setWithCaveats(0, *make_file("problem.py", source));
    originals.setLevel(fs::absolute(file).lexically_normal().parent_path().filename().string());
  });
  return loaded;
}

}  // namespace cultivar
