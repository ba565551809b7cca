#include "protocol/fields.h"
#include "support/text.h"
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
    return torch.func.functional_call(_model, _weights, tuple([{}]))
)",
                  trim(problem), kWrappingMark, glue.substr(glue.rfind("_WEIGHTS =")),
                  join(python_names_of(task).inputs, ", "), join(names.weights, ", "),
                  join(names.arguments, ", "));
  if (!generates) return source;
  return source + fmt::format(R"(

def {}(axes, device):
    import operator

    with torch.device(device):
        model = Model(*get_init_inputs())
        values = [*get_inputs(), *(operator.attrgetter(path)(model) for path in _WEIGHTS)]
    return dict(zip({}, values))
)",
                              kInputGenerator, python_strings(names_of(task.getInputs())));
}

}  // namespace

ModelNames::ModelNames(Task::Reader task) {
  PythonNames names = python_names_of(task);
  for (unsigned i = 0; std::string & name : names.inputs) {
    (task.getInputs()[i++].getOfModel() ? weights : arguments).push_back(std::move(name));
  }
}

LoadedTask read_kernelbench_problem(const FoundProblem& problem) {
  const fs::path& file = problem.file;
  const std::string& source = problem.files.at("reference.py");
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
