#include "tasks/kernel/callable.h"

#include <fmt/ranges.h>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/export/python_code.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_source.h"
#include "tasks/kernel/signature.h"
#include "tasks/shapes/sizes.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

std::string python_kernel(const Winner& winner, std::string_view entry) {
  const std::string_view source = source_of(*winner.kernel);
  if (files_of(winner).size() == 1 && !python_defines(source, entry)) {
    return fmt::format("{}\n\n\nimport torch\n\n_run, _prepare = run, globals().get(\"prepare\")\n",
                       trim(source));
  }
  const CarriedCode code = carried(winner, "_KERNEL");
  return fmt::format(R"(import torch
{}

{}

{}
_kernel = {}
_run, _prepare = _kernel.run, getattr(_kernel, "prepare", None)
)",
                     python_modules({"importing"}), code.files, kPythonWriteFiles, code.load);
}

std::string native_kernel(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const Target target = winner.device->getTarget();
  const std::vector<Parameter> parameters = parameters_of(task, target);
  std::vector<std::string> values;
  for (unsigned i = 0; i < task.getInputs().size() + task.getOutputs().size(); ++i)
    values.push_back(fmt::format("inputs[{}]{}", i, parameters[i].by_value ? "" : ".data_ptr()"));
  for (std::string& axis : Sizes{task, Sizes::Dialect::python}.variable_axes())
    values.push_back(std::move(axis));
  if (takes_stream(task, target)) values.emplace_back("torch.cuda.current_stream().cuda_stream");
  const CarriedCode code = carried(winner, "_KERNEL");
  return fmt::format(R"(import ctypes
{}

{}

{}

def _bind(function):
    function.argtypes, function.restype = {}, ctypes.c_char_p

    def call(*inputs):
        if error := function({}):
            raise RuntimeError(error.decode())

    return call


_library = ctypes.CDLL({})
_run = _bind(_library.cultivar_run)
_prepare = _bind(_library.cultivar_prepare) if _library.cultivar_prepares() else None
)",
                     python_modules({"building"}), code.files, kPythonWriteFiles,
                     ctypes_of(task, target), join(values, ", "), code.load);
}

/// The steps between making the outputs and running the kernel.
std::string before_running(Task::Reader task) {
  std::string steps;
  for (unsigned i = 0; i < task.getOutputs().size(); ++i) {
    if (const auto input = overwritten_by(task, task.getOutputs()[i]))
      steps += fmt::format("    inputs[{0}] = outputs[{1}].copy_(inputs[{0}])\n", *input, i);
  }
  std::vector<unsigned> constants;
  for (unsigned i = 0; i < task.getInputs().size(); ++i) {
    if (task.getInputs()[i].getConstant()) constants.push_back(i);
  }
  if (constants.empty()) return steps;
  return steps + fmt::format(R"(    if _prepare:
        constants = [inputs[i] for i in [{}]]
        state = [(id(c), c.data_ptr(), c.is_inference() or c._version) for c in constants]
        state += [getattr(each, "shape", each) for each in inputs]
        if state != getattr(_call, "prepared", [None])[0]:
            _prepare(*inputs, *outputs)
            _call.prepared = state, constants  # While they are held, no other can have their ids.
)",
                             fmt::join(constants, ", "));
}

}  // namespace

std::string callable_source(const Winner& winner, std::string_view entry) {
  const Task::Reader task = *winner.task;
  check_callable(winner);
  const bool is_python = winner.kernel->getLanguage() == Language::PYTHON;
  const std::string ending = fmt::format(R"(    if isinstance(returned, dict):
        return [returned[name] for name in {}]
    if isinstance(returned, (tuple, list)):
        return list(returned)
    if isinstance(returned, torch.Tensor) and len(outputs) == 1:
        return [returned]
)",
                                         python_strings(names_of(task.getOutputs())));
  return fmt::format(R"({}

{}

def _call(inputs, buffers=None):
    inputs = list(inputs)
    outputs = _outputs_for(inputs, buffers)
{}    {}_run(*inputs, *outputs)
{}    return outputs
)",
                     is_python ? python_kernel(winner, entry) : native_kernel(winner),
                     python_outputs_for(task, winner.device->getTarget()), before_running(task),
                     is_python ? "returned = " : "", is_python ? ending : "");
}

}  // namespace cultivar
