#include "tasks/export/python_guard.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/source/annotations.h"
#include "support/text.h"
#include "tasks/export/tested_shapes.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/kernelbench/kernelbench.h"
#include "tasks/shapes/sizes.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::string_view kConstantsMove = "CULTIVAR_CONSTANTS_MOVE";

const char* python_bool(bool value) { return value ? "True" : "False"; }

std::string argument_code(Argument::Reader argument, const std::string& name) {
  return fmt::format("Argument({}, {}, {})", python_string(name),
                     argument.getByValue() ? "None" : python_dtype(argument.getDtype()),
                     python_bool(argument.getConstant()));
}

/// "`x` is not row-major. Its strides, in elements, are [1, 8] on n=8; [1, 9] on n=9", or nothing.
std::string_view sentence_on(const Winner& winner, unsigned input) {
  const std::string subject =
      fmt::format("`{}` is not row-major.", winner.task->getInputs()[input].getName());
  for (const auto sentence : winner.survey->getStrides()) {
    if (view(sentence).starts_with(subject)) return view(sentence);
  }
  return {};
}

/// An input's strides as they were tested at a workload. Empty if the survey had no room for them.
std::optional<std::vector<std::int64_t>> tested_strides(const Winner& winner,
                                                        Workload::Reader workload, unsigned input) {
  const Input::Reader given = workload.getInputs()[input];
  if (given.getStrides().size() > 0) return to_vector(given.getStrides());
  const std::string sentence = std::string{sentence_on(winner, input)} + ";";
  const std::size_t end = sentence.find(fmt::format("] on {};", describe(*winner.task, workload)));
  std::vector<std::int64_t> strides;
  if (end != std::string::npos) {
    const std::size_t begin = sentence.rfind('[', end) + 1;
    for (const std::string_view word :
         split(std::string_view{sentence}.substr(begin, end - begin), ','))
      strides.push_back(static_cast<std::int64_t>(parse_number(trim(word)).value_or(0)));
    return strides;
  }
  if (sentence.ends_with("...;")) return std::nullopt;
  strides.assign(given.getDims().size(), 1);
  for (std::size_t dim = strides.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * given.getDims()[dim];
  return strides;
}

/// An input's strides, over `a`. Empty if it is row-major at every shape.
std::string strides_code(const Winner& winner, const TestedShapes& shapes, unsigned input) {
  const Task::Reader task = *winner.task;
  std::vector<std::string> items;
  for (const auto stride : task.getInputs()[input].getStrides())
    items.push_back(shapes.formula(view(stride)));
  if (!items.empty()) return fmt::format("[{}]", join(items, ", "));
  if (sentence_on(winner, input).empty() &&
      task.getWorkloads()[0].getInputs()[input].getStrides().size() == 0)
    return "";
  const auto key = [&](const auto& spell) {
    std::string text;
    for (unsigned i = 0; i < task.getAxes().size(); ++i)
      text += shapes.is_given(i) ? spell(i) + ", " : "";
    return "(" + text + ")";
  };
  for (const Workload::Reader workload : task.getWorkloads()) {
    const auto strides = tested_strides(winner, workload, input);
    if (!strides) continue;
    items.push_back(fmt::format(
        "{}: [{}]", key([&](unsigned i) { return std::to_string(workload.getAxes()[i]); }),
        fmt::join(*strides, ", ")));
  }
  return fmt::format("{{{}}}.get({})", join(items, ", "),
                     key([](unsigned i) { return fmt::format("a[{}]", i); }));
}

std::string axes_code(Task::Reader task, const TestedShapes& shapes) {
  const Sizes sizes{task, Sizes::Dialect::python};
  std::vector<std::string> axes;
  std::vector<unsigned> variable;
  for (unsigned i = 0; i < task.getAxes().size(); ++i) {
    const Axis::Reader axis = task.getAxes()[i];
    axes.push_back(shapes.is_given(i) || axis.isConstant() ? sizes.axis_at(i) : "0");
    if (axis.isVariable()) variable.push_back(i);
  }
  std::vector<std::string> derived;
  for (const auto& [axis, code] : shapes.derived())
    derived.push_back(fmt::format("{}: lambda a: {}", axis, code));
  return fmt::format("axes=lambda inputs: [{}],\n    variable=[{}],\n    derived={{{}}}",
                     join(axes, ", "), fmt::join(variable, ", "), join(derived, ", "));
}

std::string capability_of(const Winner& winner) {
  const std::optional<int> capability = compute_capability(winner);
  return capability ? fmt::format("({}, {})", *capability / 10, *capability % 10) : "None";
}

/// Of the first so many inputs.
std::string tested_code(const Winner& winner, unsigned inputs) {
  const Task::Reader task = *winner.task;
  const TestedShapes shapes{winner, Language::PYTHON};
  const PythonNames names = python_names_of(task);
  std::vector<std::string> arguments;
  std::vector<std::string> outputs;
  std::vector<std::string> dims;
  std::vector<std::string> strides;
  std::vector<std::string> overwrites;
  for (unsigned i = 0; i < inputs; ++i) {
    arguments.push_back(argument_code(task.getInputs()[i], names.inputs[i]));
    dims.push_back(fmt::format("[{}]", join(shapes.dims(i), ", ")));
    if (const std::string code = strides_code(winner, shapes, i); !code.empty())
      strides.push_back(fmt::format("{}: {}", i, code));
  }
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    const Argument::Reader output = task.getOutputs()[i];
    outputs.push_back(fmt::format("Argument({}, {})", python_string(view(output.getName())),
                                  python_dtype(output.getDtype())));
    dims.push_back(fmt::format("[{}]", join(shapes.dims(task.getInputs().size() + i), ", ")));
    if (const auto input = overwritten_by(task, output))
      overwrites.push_back(fmt::format("{}: {}", *input, i));
  }
  std::vector<std::string> listed;
  for (const auto& [input, values] : shapes.listed_scalars())
    listed.push_back(fmt::format("{}: [{}]", input, fmt::join(values, ", ")));
  return fmt::format(R"(_tested = Tested(
    name={},
    device="{}",
    capability={},
    inputs=[{}],
    outputs=[{}],
    overwrites={{{}}},
    {},
    dims=lambda a: [{}],
    strides=lambda a: {{{}}},
    follows={},
    listed={{{}}},
    is_tested=lambda a: {},
)
)",
                     python_string(view(task.getName())), name_of(winner.device->getTarget()),
                     capability_of(winner), join(arguments, ", "), join(outputs, ", "),
                     join(overwrites, ", "), axes_code(task, shapes), join(dims, ", "),
                     join(strides, ", "), shapes.follows(), join(listed, ", "), shapes.condition());
}

const char* follows_stream_code(const Winner& winner) {
  return python_bool(
      follows_stream(*winner.task, winner.kernel->getLanguage(), winner.device->getTarget()));
}

/// A second import of Python shares the first one's native libraries and operators.
bool can_import_twice(const Winner& winner) {
  return std::ranges::none_of(files_of(winner), [](const auto& file) {
    return std::ranges::any_of(
        std::array{"cpp_extension", "load_inline", "ctypes", "torch.library", "custom_op"},
        [&](const char* word) { return file.second.find(word) != std::string::npos; });
  });
}

/// `own`, and then a function that runs `steps`, which end by returning what `targets` take.
/// Its names are local, so they cannot meet those of `own`.
std::string with_guard(std::string_view own, const std::string& module, const CarriedCode& other,
                       const std::string& steps, std::string_view call) {
  const std::string body = fmt::format("{}\n\n{}\n\n{}", python_modules({"importing", module}),
                                       kPythonWriteFiles, steps);
  std::string indented;
  for (const std::string_view line : split(body, '\n'))
    indented += fmt::format("{}{}\n", line.empty() ? "" : "    ", line);
  return fmt::format(R"({}{}

# What follows holds the code above to the calls that it was tested on.

{}

def _cultivar_guard(*_own):
{}
{}
)",
                     own, own.ends_with('\n') ? "" : "\n", other.files, indented, call);
}

/// The `Code` of what is already loaded, once.
std::string code_in_place(const Winner& winner, std::string_view entries) {
  return fmt::format("_code = Code(_tested, lambda: {}, False, {})\n", entries,
                     follows_stream_code(winner));
}

CarriedCode other_code(const Winner& winner, Kernel::Reader other) {
  if (other.getLanguage() != Language::PYTHON) return {"", "None"};
  CarriedCode code = carried(with_kernel(winner, other), "_CULTIVAR_OTHER");
  // Its settings are final, and may have the names of the winner's.
  code.files = without_annotations(code.files);
  // The default argument keeps these files, if a later guard takes the name.
  code.load = fmt::format("PythonCode(lambda _CULTIVAR_OTHER=_CULTIVAR_OTHER: {})", code.load);
  return code;
}

}  // namespace

std::string python_tested(const Winner& winner) {
  return tested_code(winner, winner.task->getInputs().size());
}

std::string python_code(const Winner& winner, const CarriedCode& code, std::string_view variable) {
  const char* follows = follows_stream_code(winner);
  if (winner.kernel->getLanguage() == Language::PYTHON) {
    return fmt::format("{} = Code(_tested, lambda: load_module(_tested, {}), {}, {})\n", variable,
                       code.load, python_bool(can_import_twice(winner)), follows);
  }
  return fmt::format(
      "{0}_path = {1}\n{0} = Code(_tested, lambda: load_library(_tested, {0}_path, {2}, {3}), "
      "True, {3})\n",
      variable, code.load, ctypes_of(*winner.task, winner.device->getTarget()), follows);
}

CarriedCode other_code(const Winner& winner, const std::optional<std::string>& source) {
  return source ? other_code(winner, *make_kernel(Language::PYTHON, *source))
                : CarriedCode{"", "None"};
}

std::string guarded_functions(const Winner& winner, Kernel::Reader other, bool is_reference) {
  const CarriedCode carried_other = other_code(winner, other);
  const std::string steps = fmt::format(
      "{}{}guard = FunctionGuard(_code, {}, {}, lambda: \"{}\" in globals())\nreturn "
      "guard_functions(guard, *_own)\n",
      python_tested(winner), code_in_place(winner, "python_entries(_tested, *_own)"),
      carried_other.load, python_bool(is_reference), kConstantsMove);
  return with_guard(source_of(*winner.kernel), "functions", carried_other, steps,
                    has_constants(*winner.task)
                        ? R"(run, prepare = _cultivar_guard(run, globals().get("prepare")))"
                        : "run = _cultivar_guard(run, None)[0]");
}

std::string guarded_model(const Winner& winner, std::string_view own,
                          const std::optional<std::string>& other, std::string_view other_name) {
  const CarriedCode carried_other = other_code(winner, other);
  const std::vector<std::string> names = ModelNames{*winner.task}.arguments;
  const std::string steps = fmt::format(
      "{}\n{}{}guard_model(ModelGuard(_code, _own[0], _problem, bool(_IDLE), {}, \"{}\"{}), None, "
      "{})\n",
      winner.task->getGlue(), tested_code(winner, names.size()),
      code_in_place(winner, "(None, None)"), carried_other.load, other_name,
      ModelNames{*winner.task}.nesting(), python_strings(names));
  return with_guard(own, "models", carried_other, steps, "_cultivar_guard(ModelNew)");
}

std::string guarded_submission(const Winner& winner, std::string_view own,
                               const std::string& other) {
  const CarriedCode carried_other = other_code(winner, std::optional{other});
  const std::string steps =
      fmt::format("{}\n{}{}return guard_submission(_code, _own[0], {}, _inputs_and_buffers)\n",
                  winner.task->getGlue(), python_tested(winner),
                  code_in_place(winner, "(None, None)"), carried_other.load);
  return with_guard(own, "functions", carried_other, steps,
                    "custom_kernel = _cultivar_guard(custom_kernel)");
}

Record<Kernel> with_moving_constants(Task::Reader task, Kernel::Reader kernel) {
  if (!has_constants(task)) return Record<Kernel>{kernel};
  if (kernel.getLanguage() == Language::PYTHON)
    return with_source(kernel, fmt::format("{}\n{} = True\n", source_of(kernel), kConstantsMove));
  std::vector<std::string> flags = to_strings(kernel.getFlags());
  flags.push_back(fmt::format("-D{}", kConstantsMove));
  return Record<Kernel>{kernel}.with(
      [&](Kernel::Builder changed) { fill(changed.initFlags(flags.size()), flags); });
}

}  // namespace cultivar
