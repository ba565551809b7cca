#include "tasks/kernel/nki.h"

#include <algorithm>
#include <array>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr std::array kMissingDtypes{
    Dtype::FLOAT64,        Dtype::INT64,           Dtype::FLOAT4_E2M1,
    Dtype::UINT64,         Dtype::FLOAT8_E4M3FNUZ, Dtype::FLOAT8_E5M2FNUZ,
    Dtype::FLOAT8_E8M0FNU, Dtype::COMPLEX64,       Dtype::COMPLEX128};

bool imports_nki(std::string_view line) {
  const std::vector<std::string_view> words = split(trim(line), ' ');
  if (words.size() < 2 || (words[0] != "import" && words[0] != "from")) return false;
  const std::string_view package = words[1].substr(0, words[1].find_first_of(".,"));
  return package == "nki" || package == "neuronxcc";
}

}  // namespace

std::optional<Target> target_needed_by(Kernel::Reader code) {
  if (code.getLanguage() != Language::PYTHON) return facts_of(code.getLanguage()).target;
  for (const File::Reader file : code.getFiles()) {
    if (std::ranges::any_of(split(view(file.getContent()), '\n'), imports_nki))
      return Target::NEURON;
  }
  return std::nullopt;
}

std::string_view package_of(NkiDialect dialect) {
  return dialect == NkiDialect::LEGACY ? "neuronxcc.nki" : "nki";
}

std::string nki_imports(NkiDialect dialect) {
  return fmt::format("import {0}{1}\nimport {0}.isa as nisa\nimport {0}.language as nl\n",
                     package_of(dialect), dialect == NkiDialect::LEGACY ? " as nki" : "");
}

void check_fits_nki(Task::Reader task) {
  if (task.getRanges().size() > 0) {
    throw InputError{
        "{} cannot run on the neuron target: NKI compiles a kernel for each shape, so it cannot "
        "serve `ranges`; remove them from cultivar.yaml, and list the shapes as workloads",
        task.getName()};
  }
  const auto refuse = [&](Argument::Reader argument, const std::string& cause, const char* remedy) {
    throw InputError{"{} cannot run on the neuron target: '{}' {}; {}", task.getName(),
                     argument.getName(), cause, remedy};
  };
  for (const auto arguments : {task.getInputs(), task.getOutputs()}) {
    for (const Argument::Reader each : arguments) {
      if (!each.getByValue() && std::ranges::count(kMissingDtypes, each.getDtype()) > 0)
        refuse(each, "is " + name_of(each.getDtype()), "use a dtype of 8, 16 or 32 bits");
      if (each.hasOverwrites())
        refuse(each, "is written in place", "remove it from `in_place` in cultivar.yaml");
    }
  }
  for (const Workload::Reader workload : task.getWorkloads()) {
    for (unsigned i = 0; i < task.getInputs().size(); ++i) {
      const Argument::Reader argument = task.getInputs()[i];
      if (workload.getInputs()[i].hasStrides())
        refuse(argument, "has strides", "declare it in the shape that it is stored in");
      if (argument.getByValue() && !workload.getInputs()[i].isScalar()) {
        refuse(argument, "is a scalar that changes between calls, and NKI compiles scalars in",
               "give it a value in each workload, or make it a tensor");
      }
    }
  }
}

}  // namespace cultivar
