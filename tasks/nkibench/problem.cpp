#include <cmath>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_text.h"
#include "tasks/kernel/wrapping.h"
#include "tasks/nkibench/nkibench.h"
#include "tasks/shapes/workload.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

constexpr double kMostRelativeL2 = 2e-5;

/// The glue defines `_SHAPES`: each input's as `forward` takes it, or None for a scalar.
std::string reference_source(Task::Reader task, std::string_view problem) {
  return fmt::format(R"({problem}
{mark}{glue}

def run(*_inputs):
    import numpy
    import torch

    given = [x if s is None else x.numpy().reshape(s) for x, s in zip(_inputs, _SHAPES)]
    made = forward(*given)
    return [torch.from_numpy(numpy.array(x)) for x in (made if isinstance(made, tuple) else [made])]


def {generator}(axes, device):
    import random

    import numpy
    import torch

    numpy.random.seed(random.getrandbits(32))
    made = transform_to_nki_inputs(get_inputs())
    made = [x if s is None else torch.from_numpy(x.copy()) for x, s in zip(made, _SHAPES)]
    return dict(zip({names}, made))
)",
                     fmt::arg("problem", trim(problem)), fmt::arg("mark", kWrappingMark),
                     fmt::arg("glue", view(task.getGlue())), fmt::arg("generator", kInputGenerator),
                     fmt::arg("names", python_strings(names_of(task.getInputs()))));
}

/// A kernel is shown to models, so a summary must not bring one in from elsewhere.
fs::path file_within(const fs::path& suite, const Field& name) {
  const fs::path file = suite / name.text();
  if (!is_file(file) || *fs::relative(file, suite).begin() == "..")
    name.refuse("there is no file '{}' inside {}; put it there", name.text(), suite.string());
  return file;
}

}  // namespace

LoadedTask read_nkibench_problem(const FoundProblem& problem) {
  const fs::path& file = problem.file;
  const std::string& source = problem.files.at("reference.py");
  LoadedTask loaded;
  loaded.task = read_description(problem.description, file).with([&](Task::Builder task) {
    task.setName(one_line(file.stem().string(), 256));
    task.setBenchmark(Benchmark::NKIBENCH);
    task.setNkiDialect(NkiDialect::LEGACY);
    task.setCustomInputs(kInputGenerator);
    task.setFlags({"--disable-dge"});
    task.setReference(*make_kernel(Language::PYTHON, reference_source(task, source)));
    Workload::Builder workload = task.getWorkloads()[0];
    workload.setId("all");
    Tolerance::Builder tolerance = workload.initTolerance();
    tolerance.setMaxAtol(INFINITY);
    tolerance.setMaxRtol(0);
    tolerance.setRequiredMatchedRatio(1);
    tolerance.setMaxRelativeL2(kMostRelativeL2);
  });
  loaded.originals = Record<Originals>::build([&](Originals::Builder originals) {
    originals.initProblem(1).setWithCaveats(0, *make_file("problem.py", source));
  });
  return loaded;
}

std::vector<fs::path> nkibench_baselines(const fs::path& problem) {
  const fs::path own = fs::absolute(problem).lexically_normal();
  const fs::path suite = own.parent_path().parent_path();
  const fs::path summary = suite / "summary.json";
  std::vector<fs::path> kernels;
  if (!is_file(summary)) return kernels;
  for (const Field& operation : Field::parse(read_task_file(summary), summary.string()).members()) {
    for (const Field& sizes : operation.at("cases", "{}").members()) {
      for (const Field& pair : sizes.at("impls", "[]").items()) {
        if ((suite / pair.at("task", R"("reference/NAME.py")").text()).lexically_normal() == own)
          kernels.push_back(file_within(suite, pair.at("kernel", R"("kernels/NAME.py")")));
      }
    }
  }
  return kernels;
}

std::optional<std::string> with_entry_renamed(std::string_view source) {
  const std::string text = fmt::format("\n{}", source);
  for (const char* entry : {"\ndef kernel(", "\ndef optimized_kernel("}) {
    if (text.find(entry) != std::string::npos)
      return replace_all(text, entry, "\ndef run(").substr(1);
  }
  return std::nullopt;
}

Artefact write_nkibench_kernel(const Winner& winner) {
  if (winner.device->getTarget() != Target::NEURON || winner.kernel->getFiles().size() > 1) {
    throw InputError{"{}: NKIBench takes one file of NKI; use --format source",
                     winner.task->getName()};
  }
  return {"kernel.py",
          {{"kernel.py", fmt::format("{}\n\n\nkernel = run\n", trim(source_of(*winner.kernel)))}}};
}

}  // namespace cultivar
