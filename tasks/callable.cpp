#include "tasks/callable.h"

#include <fmt/ranges.h>

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/language.h"
#include "tasks/python_source.h"
#include "tasks/signature.h"
#include "tasks/sizes.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

std::string name_for(const TextFiles& files, const std::string& flags = "") {
  return "cultivar_" + content_hash(python_files(files) + flags).substr(0, 16);
}

std::string python_kernel(const Winner& winner, std::string_view entry) {
  TextFiles files = files_of(winner);
  const std::string_view source = source_of(*winner.kernel);
  if (files.size() == 1 && !python_defines(source, entry)) {
    return fmt::format("{}\n\n\nimport torch\n\n_run, _prepare = run, globals().get(\"prepare\")\n",
                       trim(source));
  }
  const std::string name = name_for(files);
  files[name + ".py"] = std::move(files.extract("kernel.py").mapped());
  return fmt::format(R"(import importlib
import sys

import torch

_FILES = {1}


{2}

def _import_apart(name):
    """The kernel's modules and the caller's may share names, so neither gets to see the other's."""
    paths = [path.removeprefix("solution/") for path in _FILES] + list(_FILES)
    own = {{path.split("/")[0].removesuffix(".py") for path in paths if path.endswith(".py")}}

    def take_out():
        names = [each for each in sys.modules if each.split(".")[0] in own - {{name}}]
        return {{each: sys.modules.pop(each) for each in names}}

    callers, callers_path = take_out(), list(sys.path)
    sys.path.insert(0, str(_write_files(name, _FILES)))
    try:
        return importlib.import_module(name)
    finally:
        sys.path[:] = callers_path
        take_out()
        sys.modules.update(callers)


_kernel = _import_apart("{0}")
_run, _prepare = _kernel.run, getattr(_kernel, "prepare", None)
)",
                     name, python_files(files), kPythonWriteFiles);
}

std::string ctypes_name(const Parameter& parameter) {
  if (!parameter.by_value) return "ctypes.c_void_p";
  return "ctypes.c_" + parameter.type.substr(0, parameter.type.find("_t"));
}

/// Defines `_bind`, which makes a function of the library take tensors.
std::string binder(Task::Reader task, Target target) {
  const std::vector<Parameter> parameters = parameters_of(task, target);
  const unsigned arguments = task.getInputs().size() + task.getOutputs().size();
  std::vector<std::string> types;
  std::vector<std::string> values;
  for (unsigned i = 0; i < parameters.size(); ++i) {
    types.push_back(ctypes_name(parameters[i]));
    if (i < arguments)
      values.push_back(fmt::format("inputs[{}]{}", i, parameters[i].by_value ? "" : ".data_ptr()"));
  }
  for (std::string& axis : Sizes{task, Sizes::Dialect::python}.variable_axes())
    values.push_back(std::move(axis));
  if (takes_stream(task, target)) {
    types.emplace_back("ctypes.c_void_p");
    values.emplace_back("torch.cuda.current_stream().cuda_stream");
  }
  return fmt::format(R"(def _bind(function):
    function.restype = None
    function.argtypes = [{}]

    def call(*inputs):
        function({})
        if error := _library.cultivar_error():
            raise RuntimeError(error.decode())

    return call
)",
                     join(types, ", "), join(values, ", "));
}

std::string build_options(const Winner& winner) {
  const NativeBuild build = native_build(winner);
  if (winner.device->getTarget() != Target::CUDA) {
    return fmt::format("extra_cflags={},\n        extra_ldflags={},", python_strings(build.flags),
                       python_strings(build.link_flags));
  }
  return fmt::format(R"(extra_cuda_cflags=[f"-gencode=arch=compute_{{code}},code=sm_{{code}}", *{}],
        extra_ldflags=[f"-L{{cpp_extension.CUDA_HOME}}/lib64/stubs", *{}],)",
                     python_strings(build.flags), python_strings(build.link_flags));
}

std::string native_kernel(const Winner& winner) {
  const Target target = winner.device->getTarget();
  const bool on_gpu = target == Target::CUDA;
  const std::string suffix{facts_of(winner.kernel->getLanguage()).suffix};
  TextFiles files = files_of(winner);
  std::vector<std::string> sources = native_build(winner).sources;
  sources[0] = "cultivar_entry" + suffix;
  files[sources[0]] = fmt::format(
      "#include \"kernel{}\"\n\nextern \"C\" const char* cultivar_error() {{\n  return {};\n}}\n",
      suffix,
      on_gpu ? "cudaPeekAtLastError() ? cudaGetErrorString(cudaGetLastError()) : nullptr"
             : "nullptr");
  const std::string options = build_options(winner);
  const char* code = R"(    major, minor = torch.cuda.get_device_capability()
    code = f"{major}{minor}" + "a" * (major >= 9)
)";
  return fmt::format(R"(import ctypes

import torch

_FILES = {files}


{write}

def _build():
    from torch.utils import cpp_extension

    folder = _write_files("{name}", _FILES)
{code}    return cpp_extension.load(
        "{name}",
        [str(folder / each) for each in {sources}],
        {options}
        extra_include_paths=[str(folder)],
        is_python_module=False,
    )


{binder}

_library = ctypes.CDLL(_build())
_library.cultivar_error.restype = ctypes.c_char_p
_run = _bind(_library.run)
_prepare = _bind(_library.prepare) if hasattr(_library, "prepare") else None
)",
                     fmt::arg("files", python_files(files)), fmt::arg("write", kPythonWriteFiles),
                     fmt::arg("name", name_for(files, options)),
                     fmt::arg("code", on_gpu ? code : ""),
                     fmt::arg("sources", python_strings(sources)), fmt::arg("options", options),
                     fmt::arg("binder", binder(*winner.task, target)));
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
        constants = [(given or inputs)[i] for i in [{}]]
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
  if (winner.device->getTarget() == Target::NEURON) {
    throw InputError{
        "{}: an NKI kernel is called as it is, from PyTorch, JAX or NumPy; use --format source",
        task.getName()};
  }
  std::vector<std::string> names;
  for (const Argument::Reader output : task.getOutputs()) names.push_back(str(output.getName()));
  const bool is_python = winner.kernel->getLanguage() == Language::PYTHON;
  const std::string ending = fmt::format(R"(    if isinstance(returned, dict):
        return [returned[name] for name in {}]
    if isinstance(returned, (tuple, list)):
        return list(returned)
    if isinstance(returned, torch.Tensor) and len(outputs) == 1:
        return [returned]
)",
                                         python_strings(names));
  return fmt::format(R"({}

{}

def _call(inputs, buffers=None, given=None):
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
